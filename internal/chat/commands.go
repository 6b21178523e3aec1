package chat

import (
	"context"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"elfbot/channels"
	"elfbot/internal/i18n"
	"elfbot/internal/team"
	"elfbot/store"
)

// action is what a command or a button does with its argument text.
type action func(t *turn, ctx context.Context, args string) (channels.Response, error)

// command is a slash command. The catalogue describes it under "command_NAME",
// and its arguments, if it takes any, under "usage_NAME".
type command struct {
	name string
	// role is the least that may use the command.
	role team.Role
	run  action
	// repeatable is set where a repeat does no harm, so the command is tried
	// until it succeeds. Any other is tried at most once.
	repeatable bool
	reach      reach
	// slow commands go on in the background, so that they hold up no /stop.
	slow bool
	// verbatim commands get their argument as it was typed, not sanitised.
	verbatim bool
	// urgent commands are not rate limited for those who may use them.
	urgent bool
}

// reach is what a command acts on, in a chat that serves several channels.
// The zero value is the channel that the chat most belongs to.
type reach uint8

const (
	// oneChannel must be named where it is in doubt, and the reply names it.
	oneChannel reach = iota + 1
	// everyChannel goes by the person's highest role in any of them.
	everyChannel
)

// commands lists the commands in the order of the menu.
func commands() []command {
	return slices.Concat([]command{
		{name: "stop", role: team.Approver, run: (*turn).stop, reach: everyChannel, repeatable: true, urgent: true},
		{name: "resume", role: team.Admin, run: (*turn).resume, reach: everyChannel},
		{name: "pending", role: team.Member, run: (*turn).pending, reach: everyChannel, repeatable: true},
		{name: "status", role: team.Member, run: (*turn).status, reach: oneChannel, repeatable: true},
		{name: "run", role: team.Member, run: (*turn).run, reach: oneChannel, repeatable: true, verbatim: true},
		{name: "check", role: team.Member, run: (*turn).check, reach: oneChannel, repeatable: true, verbatim: true, slow: true},
		{name: "undo", role: team.Approver, run: (*turn).undo, reach: oneChannel, slow: true},
	}, talkCommands(), []command{
		{name: "grants", role: team.Approver, run: (*turn).grants, reach: oneChannel, repeatable: true},
		{name: "revoke", role: team.Approver, run: (*turn).revoke, reach: oneChannel},
		{name: "allow", role: team.Admin, run: (*turn).allow, reach: oneChannel},
		{name: "disallow", role: team.Admin, run: (*turn).disallow, reach: oneChannel},
		{name: "suggest", role: team.Admin, run: (*turn).suggest, reach: oneChannel, repeatable: true, slow: true},
		{name: "policy", role: team.Member, run: (*turn).policy, reach: oneChannel},
		{name: "role", role: team.Admin, run: (*turn).appoint, reach: oneChannel},
		{name: "lang", role: team.Admin, run: (*turn).language, reach: oneChannel},
		{name: "audit", role: team.Approver, run: (*turn).trail, reach: oneChannel, repeatable: true, slow: true},
		// It checks the role itself, since a direct chat does not show Discord roles.
		{name: "totp", role: team.Stranger, run: (*turn).enrol, reach: everyChannel},
		{name: "pair", role: team.Stranger, run: (*turn).pair},
		{name: "help", role: team.Stranger, run: (*turn).help, repeatable: true},
	})
}

func (c command) usage(say i18n.Language) string {
	if !i18n.Has("usage_" + c.name) {
		return ""
	}
	return say.String("usage_" + c.name)
}

func (c command) line(say i18n.Language) channels.Text {
	return join(code(strings.TrimSpace("/"+c.name+" "+c.usage(say))), plain(" "+say.String("command_"+c.name)))
}

func findCommand(name string) (command, bool) {
	all := commands()
	index := slices.IndexFunc(all, func(c command) bool { return c.name == name })
	if index < 0 {
		return command{}, false
	}
	return all[index], true
}

// nearestCommand finds the command that a mistyped name is a slip or two away from.
func nearestCommand(name string) (command, bool) {
	const longestTypo = 12
	if len(name) > longestTypo {
		return command{}, false
	}
	slips := func(c command) int {
		if sorted := slices.Sorted[rune]; slices.Equal(sorted(slices.Values([]rune(name))), sorted(slices.Values([]rune(c.name)))) {
			return 1 // swapped letters
		}
		return levenshtein.ComputeDistance(name, c.name)
	}
	nearest := slices.MinFunc(commands(), func(a, b command) int { return slips(a) - slips(b) })
	return nearest, slips(nearest) <= len(nearest.name)/3
}

// usage is the reply to a command whose arguments are wrong.
func (t *turn) usage(name string) channels.Response {
	chosen, _ := findCommand(name)
	return t.reply(join(t.say.Text("usage"), plain(" "), chosen.line(t.say)))
}

func (t *turn) help(context.Context, string) (channels.Response, error) {
	text := t.say.Text("help_heading")
	for _, c := range commands() {
		if t.role >= c.role && (c.name != "totp" || t.role >= team.Approver) {
			text = lines(text, c.line(t.say))
		}
	}
	if t.role >= team.Approver {
		text = lines(text, t.say.Text("help_answers"))
	}
	if len(t.known) > 1 {
		text = lines(text, t.whichChannel("status"))
	}
	return t.reply(lines(text, t.say.Text("help_ids", t.from.ID, t.role.String(), t.place.ID))), nil
}

func (b *Bot) publishMenu(ctx context.Context) {
	var say i18n.Language
	err := b.Store.View(ctx, func(r store.Reader) error {
		channel, err := b.Team.Default(r)
		if err == nil {
			say = channel.Language
		}
		return err
	})
	var menu []channels.Command
	for _, c := range commands() {
		entry := channels.Command{Name: c.name, Description: say.String("command_" + c.name), Usage: c.usage(say)}
		if c.reach == oneChannel {
			// Discord offers no field to type in unless the command has a usage.
			entry.Usage = strings.TrimSpace(say.String("usage_channel") + " " + entry.Usage)
		}
		menu = append(menu, entry)
	}
	if err == nil {
		err = b.platform.SetCommands(ctx, menu)
	}
	if err != nil && ctx.Err() == nil {
		b.Log.Warn("cannot publish the command menu; typed commands still work", "platform", b.platform.Name(), "error", err)
	}
}
