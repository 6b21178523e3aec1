package chat

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"elfbot/channels"
	"elfbot/gate"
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
}

// commands lists the commands in the order of the menu.
func commands() []command {
	return slices.Concat([]command{
		{name: "run", role: team.Member, run: (*turn).run, repeatable: true},
		{name: "undo", role: team.Approver, run: (*turn).undo},
	}, talkCommands(), []command{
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

func (t *turn) command(ctx context.Context, text string) (channels.Response, error) {
	name, args := text[1:], ""
	if space := strings.IndexFunc(name, unicode.IsSpace); space >= 0 {
		name, args = name[:space], strings.TrimSpace(name[space:])
	}
	// Telegram sends /start when someone first opens the bot.
	if name = strings.ToLower(name); name == "start" {
		name = "help"
	}
	chosen, known := findCommand(name)
	switch {
	case !known && t.event.Addressed && t.role != team.Blocked:
		return t.reply(t.say.Text("unknown_command", "/"+name)), nil
	case !known:
		return channels.Response{}, nil
	case t.role < chosen.role:
		return t.refuse(ctx, max(chosen.role, team.Member), "/"+name)
	case !chosen.repeatable:
		return t.once(ctx, chosen.run, args)
	}
	return chosen.run(t, ctx, args)
}

func (t *turn) once(ctx context.Context, run action, args string) (channels.Response, error) {
	var repeat bool
	err := t.Store.Update(ctx, func(tx store.Tx) (err error) {
		repeat, err = t.isRepeat(tx)
		return err
	})
	if repeat || err != nil {
		return channels.Response{}, err
	}
	response, err := run(t, ctx, args)
	if err != nil {
		t.Log.Warn("a chat command failed", "error", err)
		return t.reply(t.say.Text("command_failed")), nil
	}
	return response, nil
}

// usage is the reply to a command whose arguments are wrong.
func (t *turn) usage(name string) channels.Response {
	chosen, _ := findCommand(name)
	return t.reply(join(t.say.Text("usage"), plain(" "), chosen.line(t.say)))
}

func (t *turn) help(context.Context, string) (channels.Response, error) {
	text := t.say.Text("help_heading")
	for _, c := range commands() {
		if t.role >= c.role {
			text = lines(text, c.line(t.say))
		}
	}
	if t.role >= team.Approver {
		text = lines(text, t.say.Text("help_answers"))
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
		menu = append(menu, channels.Command{Name: c.name, Description: say.String("command_" + c.name), Usage: c.usage(say)})
	}
	if err == nil {
		err = b.platform.SetCommands(ctx, menu)
	}
	if err != nil && ctx.Err() == nil {
		b.Log.Warn("cannot publish the command menu; typed commands still work", "platform", b.platform.Name(), "error", err)
	}
}

// The kinds of button. A button's data is its kind, a colon and its argument.
const (
	answerButton = "p"
	undoButton   = "u"
)

func buttonData(kind, args string) string { return kind + ":" + args }

func (b *Bot) pressed(ctx context.Context, place gate.Place, event channels.Event) (channels.Response, error) {
	t, err := b.begin(ctx, place, event)
	if err != nil {
		return channels.Response{}, err
	}
	switch kind, args, _ := strings.Cut(event.Data, ":"); kind {
	case answerButton:
		return t.pressedAnswer(ctx, args)
	case undoButton:
		return t.once(ctx, (*turn).pressedUndo, args)
	}
	return t.whisper(t.say.Text("button_stale")), nil
}
