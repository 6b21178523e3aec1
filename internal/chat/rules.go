package chat

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"elfbot/channels"
	"elfbot/internal/audit"
	"elfbot/internal/i18n"
	"elfbot/internal/judge"
	"elfbot/internal/suggest"
	"elfbot/internal/team"
	"elfbot/store"
	"elfbot/tool"
)

// amend stores a change to the turn's channel together with its audit record.
func (t *turn) amend(ctx context.Context, rule, subject string, change func(*team.Changes)) error {
	return t.Store.Update(ctx, func(tx store.Tx) error {
		return errors.Join(t.Team.Change(tx, t.channel.Name, change), t.Audit.Append(tx, t.auditEvent(audit.AdminChange, rule, subject)))
	})
}

// unfit returns the reply to a name that cannot go on a list, if it cannot.
func (t *turn) unfit(command, name string, list []string) (channels.Response, bool) {
	if !team.Listable(name) {
		return t.usage(command), true
	}
	return t.reply(t.say.Text("list_full", strconv.Itoa(team.MaxListed))), len(list) >= team.MaxListed && !slices.Contains(list, name)
}

func (t *turn) allow(ctx context.Context, name string) (channels.Response, error) {
	if refusal, unfit := t.unfit("allow", name, t.channel.Changes.Added); unfit {
		return refusal, nil
	}
	text := t.say.Text("allow_done", name)
	switch {
	case team.IsMCPTool(name):
		text = t.say.Text("allow_done_tool", name)
	case !judge.Suggestible(name):
		text = lines(text, t.say.Text("allow_open_ended", name))
	}
	return t.reply(text), t.amend(ctx, "allow", name, func(c *team.Changes) { c.Allow(name) })
}

func (t *turn) disallow(ctx context.Context, name string) (channels.Response, error) {
	if refusal, unfit := t.unfit("disallow", name, t.channel.Changes.Removed); unfit {
		return refusal, nil
	}
	text := t.say.Text("disallow_done", name, string(t.channel.Autonomy.UnlistedCommands))
	if team.IsMCPTool(name) {
		text = t.say.Text("disallow_done_tool", name)
	}
	return t.reply(text), t.amend(ctx, "disallow", name, func(c *team.Changes) { c.Disallow(name) })
}

func (t *turn) language(ctx context.Context, tag string) (channels.Response, error) {
	chosen, err := i18n.Parse(tag)
	if err != nil {
		return t.usage("lang"), nil //nolint:nilerr // the usage line lists the languages
	}
	if err := t.amend(ctx, "language", string(chosen), func(c *team.Changes) { c.Language = chosen }); err != nil {
		return channels.Response{}, err
	}
	t.errands.Go(func() { t.publishMenu(ctx) })
	return t.reply(chosen.Text("lang_done")), nil
}

// policy lists the channel's settings: those set from the chat first, and the defaults last.
func (t *turn) policy(ctx context.Context, args string) (channels.Response, error) {
	if strings.EqualFold(args, "reset") {
		if t.role < team.Admin {
			return t.refuse(ctx, team.Admin, "/policy reset")
		}
		return t.reply(t.say.Text("policy_reset")), t.amend(ctx, "reset", "/policy", func(c *team.Changes) { c.Added, c.Removed, c.Language = nil, nil, "" })
	}
	list := listing{command: "policy", heading: bold(t.say.String("policy_heading")), perPage: 12}
	add := func(key string, value channels.Text, source team.Source) {
		list.items = append(list.items, item{text: join(code(key), plain(" = "), value, plain(" · "), t.say.Text("source_"+string(source)))})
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

// check gives the verdict of a live call, and that of a hooked agent's where it differs.
func (t *turn) check(_ context.Context, line string) (channels.Response, error) {
	if line == "" {
		return t.usage("check"), nil
	}
	var rulings [2]tool.Ruling
	for i, execute := range []bool{true, false} {
		var err error
		if rulings[i], err = t.channel.Check(line, "", execute, t.Pipeline.Confinement()); err != nil {
			rulings[i].Decision = tool.Decision{Layer: tool.LayerPolicy, Rule: "cannot_judge", Detail: err.Error()}
		}
	}
	text := t.verdictText(rulings[0].Decision, line)
	if rulings[1].Verdict != rulings[0].Verdict {
		text = lines(text, t.say.Text("check_unconfined"), t.verdictText(rulings[1].Decision, line))
	}
	return t.reply(text), nil
}

func (t *turn) verdictText(why tool.Decision, line string) channels.Text {
	text := separated(" ", bold(t.say.String("verdict_"+why.Verdict.String())), code(string(why.Layer)+"/"+why.Rule))
	if why.Part != "" && why.Part != line {
		text = lines(text, join(plain("👉 "), code(why.Part)))
	}
	return lines(text, separated("; ", t.say.Reason(why), t.say.Hint(why)))
}

func (t *turn) suggest(ctx context.Context, args string) (channels.Response, error) {
	offers, err := suggest.For(ctx, t.Pipeline, t.channel)
	list := listing{command: "suggest", heading: t.say.Text("suggest_heading"), empty: "suggest_none", perPage: 5}
	for _, offer := range offers {
		text := t.say.Count("suggest_item", offer.Saved, "/allow "+offer.Name, strconv.Itoa(offer.Saved), offer.Example)
		list.items = append(list.items, item{text, t.button(t.say.String("button_allow", offer.Name), "allow "+offer.Name)})
	}
	return t.page(list, args), err
}
