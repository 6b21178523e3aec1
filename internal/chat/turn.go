package chat

import (
	"context"
	"slices"

	"elfbot/channels"
	"elfbot/gate"
	"elfbot/internal/audit"
	"elfbot/internal/i18n"
	"elfbot/internal/team"
	"elfbot/store"
	"elfbot/tool"
)

// turn is one person's message or press, and the bot's reply to it.
type turn struct {
	*Bot
	event channels.Event
	place gate.Place
	from  gate.Voter
	// channel is the one that the turn is about; nil in a chat that has none.
	channel *team.Channel
	role    team.Role
	say     i18n.Language
}

func (b *Bot) begin(ctx context.Context, place gate.Place, event channels.Event) (*turn, error) {
	from := gate.Voter{Person: tool.Person{Platform: place.Platform, ID: event.From.ID, Name: event.From.Name}, Roles: event.From.Roles}
	t := &turn{Bot: b, event: event, place: place, from: from}
	return t, b.Store.View(ctx, t.findChannel)
}

// findChannel prefers, among the chat's channels, one that knows the person.
// In a direct chat that has none, any channel that knows them will do.
func (t *turn) findChannel(r store.Reader) error {
	fallback, err := t.Team.Default(r)
	if err != nil {
		return err
	}
	here, err := t.Team.At(r, t.place)
	if err != nil {
		return err
	}
	t.channel, t.role, t.say = nil, team.Stranger, fallback.Language
	knows := func(channel *team.Channel) bool { return channel.RoleOf(t.from) != team.Stranger }
	switch known := slices.IndexFunc(here, knows); {
	case len(here) > 0:
		t.channel = here[max(known, 0)]
	case t.event.Room.Group:
	case knows(fallback):
		t.channel = fallback
	default:
		for _, settings := range t.Team.Setup().Channels {
			channel, err := t.Team.Channel(r, settings.Name)
			if err != nil {
				return err
			}
			if knows(channel) {
				t.channel = channel
				break
			}
		}
	}
	if t.channel != nil {
		t.role, t.say = t.channel.RoleOf(t.from), t.channel.Language
	}
	return nil
}

func (t *turn) reply(text channels.Text) channels.Response {
	return channels.Response{Message: channels.Message{Text: text}}
}

func (t *turn) whisper(text channels.Text) channels.Response {
	return channels.Response{Message: channels.Message{Text: text}, Private: true}
}

// auditEvent starts the audit record of something that the person did.
func (t *turn) auditEvent(kind audit.Type, rule, subject string) audit.Event {
	event := audit.Event{Type: kind, Layer: tool.LayerGate, Rule: rule, Subject: subject, User: t.from.Person}
	if t.channel != nil {
		event.Channel = t.channel.Name
	}
	return event
}

// refuse tells the person, privately, that they lack the role for something.
func (t *turn) refuse(ctx context.Context, needed team.Role, what string) (channels.Response, error) {
	text := t.say.Text("needs_role", what, needed.String())
	if t.channel == nil {
		text = t.say.Text("no_channel_here")
	}
	return t.whisper(text), t.Audit.Record(ctx, t.auditEvent(audit.AccessRefused, "needs_"+needed.String(), what))
}

const seenEvents store.Table[[]string] = "chat_events_seen"

// isRepeat reports whether the platform has offered this event before, and remembers it.
func (t *turn) isRepeat(tx store.Tx) (bool, error) {
	// A platform repeats only what it last delivered: Telegram, one batch of 100.
	const remembered = 100
	key := store.Key(t.place.Platform, t.place.ID)
	seen, _, err := seenEvents.Get(tx, key)
	if err != nil || slices.Contains(seen, t.event.ID) {
		return true, err
	}
	return false, seenEvents.Put(tx, key, append(seen[max(0, len(seen)+1-remembered):], t.event.ID))
}
