package chat

import (
	"context"
	"slices"

	"github.com/agnivade/levenshtein"

	"elfbot/channels"
	"elfbot/internal/team"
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
