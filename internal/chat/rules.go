package chat

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"elfbot/channels"
	"elfbot/internal/audit"
	"elfbot/internal/i18n"
	"elfbot/internal/judge"
	"elfbot/internal/suggest"
	"elfbot/internal/team"
	"elfbot/store"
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

func (t *turn) suggest(ctx context.Context, args string) (channels.Response, error) {
	offers, err := suggest.For(ctx, t.Pipeline, t.channel)
	list := listing{command: "suggest", heading: t.say.Text("suggest_heading"), empty: "suggest_none", perPage: 4}
	for _, offer := range offers {
		text := t.say.Count("suggest_item", offer.Saved, "/allow "+offer.Name, strconv.Itoa(offer.Saved), offer.Example)
		list.items = append(list.items, item{text: text, button: t.button(t.say.String("button_allow", offer.Name), "allow "+offer.Name)})
	}
	return t.page(list, args), err
}
