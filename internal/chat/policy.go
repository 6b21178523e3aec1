package chat

import (
	"context"
	"slices"
	"strings"

	"elfbot/channels"
	"elfbot/internal/team"
)

// policy lists the channel's settings: those set from the chat first, and the defaults last.
func (t *turn) policy(ctx context.Context, args string) (channels.Response, error) {
	if strings.EqualFold(args, "reset") {
		if t.role < team.Admin {
			return t.refuse(ctx, team.Admin, "/policy reset")
		}
		return t.reply(t.say.Text("policy_reset")), t.amend(ctx, "reset", "/policy", (*team.Changes).ResetPolicy)
	}
	list := listing{command: "policy", heading: bold(t.say.String("policy_heading")), perPage: 12}
	add := func(key string, value channels.Text, source team.Source) {
		list.items = append(list.items, item{group: t.say.String("policy_from_" + string(source)), text: join(code(key), plain(" = "), value)})
	}
	const namesPerLine = 8
	for names := range slices.Chunk(t.channel.Changes.Added, namesPerLine) {
		add("/allow", code(strings.Join(names, " ")), team.FromChat)
	}
	for names := range slices.Chunk(t.channel.Changes.Removed, namesPerLine) {
		add("/disallow", code(strings.Join(names, " ")), team.FromChat)
	}
	settings := t.channel.Policy()
	for _, source := range []team.Source{team.FromChat, team.FromChannel, team.FromConfig, team.FromDefault} {
		for _, setting := range settings {
			switch {
			case setting.Source != source:
			case setting.Key == "autonomy.allowed_commands" && t.channel.Autonomy.AllowedCommands == nil:
				add(setting.Key, t.say.Text("policy_builtin"), source)
			case setting.Value == "null" || setting.Value == `""`:
				add(setting.Key, t.say.Text("policy_unset"), source)
			default:
				// A long list goes in pieces, so that none of it is cut, and a longer one in several items.
				for names := range slices.Chunk(strings.SplitAfter(setting.Value, `",`), 3*namesPerLine) {
					var value channels.Text
					for piece := range slices.Chunk(names, namesPerLine) {
						value = separated(" ", value, code(strings.Join(piece, " ")))
					}
					add(setting.Key, value, source)
				}
			}
		}
	}
	return t.page(list, args), nil
}
