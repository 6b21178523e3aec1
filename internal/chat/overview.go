package chat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"elfbot/channels"
	"elfbot/gate"
	"elfbot/internal/audit"
	"elfbot/internal/budget"
	"elfbot/internal/estop"
	"elfbot/internal/spend"
	"elfbot/internal/team"
	"elfbot/store"
)

// pending lists the prompts of each channel here that the person belongs to.
func (t *turn) pending(ctx context.Context, args string) (channels.Response, error) {
	list := listing{command: "pending", heading: bold(t.say.String("pending_heading")), empty: "pending_none", perPage: 10}
	err := t.Store.View(ctx, func(r store.Reader) error {
		list.items = nil
		for _, channel := range t.known {
			if channel.RoleOf(t.from) < team.Member {
				continue
			}
			prompts, err := t.Pipeline.Gate.Pending(r, channel.Name)
			if err != nil {
				return err
			}
			for _, prompt := range prompts {
				list.items = append(list.items, item{text: t.pendingText(prompt)})
			}
		}
		return nil
	})
	return t.page(list, args), err
}

func (t *turn) pendingText(prompt gate.Prompt) channels.Text {
	text := separated(" · ", code(prompt.Title), code(prompt.Agent))
	if len(t.within) > 1 {
		text = separated(" · ", text, channelTag(prompt.Channel))
	}
	if prompt.Deadline.IsZero() {
		return separated(" · ", text, t.say.Text("pending_queued"))
	}
	return separated(" · ", separated(" ", code(prompt.Code), text), t.say.Text("pending_left", timeLeft(prompt.Deadline)))
}

func (t *turn) status(ctx context.Context, args string) (channels.Response, error) {
	if args != "" {
		return t.usage("status"), nil
	}
	channel, say := t.channel, t.say
	var text channels.Text
	err := t.Store.View(ctx, func(r store.Reader) error {
		stop, stopErr := estop.Current(r)
		prompts, promptsErr := t.Pipeline.Gate.Pending(r, channel.Name)
		grants, grantsErr := t.Pipeline.Gate.Grants(r, channel.Name)
		hour, hourErr := budget.HourOf(r, channel.Name)
		day, dayErr := spend.Today(r)
		text = lines(
			StopText(say, stop),
			say.Text("status_channel", channel.Name, channel.Workspace, string(channel.Autonomy.Level)),
			say.Text("status_guards", t.sandboxName(), string(t.Pipeline.Guardian().Mode())),
			say.Text("status_counts", strconv.Itoa(len(prompts)), strconv.Itoa(len(grants))),
			say.Text("status_hour", strconv.Itoa(hour.Used()), strconv.Itoa(channel.Autonomy.MaxActionsPerHour)),
			say.Text("status_spend", dollars(day.Cents.Used), dollars(float64(t.Team.Setup().DailyCents()))))
		if day.Tokens.Used > 0 {
			text = lines(text, say.Text("status_tokens", fmt.Sprintf("%.0f", day.Tokens.Used), fmt.Sprintf("%.0f", day.Tokens.Limit)))
		}
		return errors.Join(stopErr, promptsErr, grantsErr, hourErr, dayErr)
	})
	return t.reply(text), err
}

func dollars(cents float64) string { return fmt.Sprintf("$%.2f", cents/100) }

func (t *turn) sandboxName() string {
	if t.Pipeline.Sandbox == nil {
		return "unavailable"
	}
	return t.Pipeline.Sandbox.Name()
}

// trail is /audit: the channel's records and the emergency stop's, newest
// first, from before the record that args numbers.
func (t *turn) trail(ctx context.Context, args string) (channels.Response, error) {
	const perPage = 8
	filter := audit.Filter{Newest: true}
	if args != "" {
		var err error
		if filter.BeforeSeq, err = strconv.ParseInt(args, 10, 64); err != nil || filter.BeforeSeq < 1 {
			return t.usage("audit"), nil //nolint:nilerr // the usage line says it
		}
	}
	var events []audit.Event
	err := t.Audit.Query(ctx, filter, func(event audit.Event) bool {
		if event.Channel == t.channel.Name || event.Type == audit.EmergencyStop {
			events = append(events, event)
		}
		return len(events) <= perPage
	})
	if len(events) == 0 {
		return t.reply(t.say.Text("audit_none")), err
	}
	response := t.reply(bold(t.say.String("audit_heading")))
	response.Replace = t.event.Kind == channels.Pressed
	for _, event := range events[:min(len(events), perPage)] {
		response.Message.Text = lines(response.Message.Text, eventText(event))
	}
	if len(events) > perPage {
		older := t.button(t.say.String("button_older"), "audit "+strconv.FormatInt(events[perPage-1].Seq, 10))
		response.Message.Buttons = buttonRows(nil, older)
	}
	return response, err
}

func eventText(event audit.Event) channels.Text {
	const longestSubject = 60
	subject, _ := shorten(safe(event.Subject), longestSubject, "…")
	text := plain(strconv.FormatInt(event.Seq, 10) + " · " + clock(event.Time))
	for _, value := range slices.Compact([]string{string(event.Type), event.Rule, subject, event.Agent, event.User.Label()}) {
		if value != "" {
			text = separated(" · ", text, code(value))
		}
	}
	return text
}
