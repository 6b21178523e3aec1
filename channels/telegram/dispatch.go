package telegram

import (
	"context"
	"errors"
	"strings"
	"time"

	tgbotapi "github.com/go-telegram-bot-api/telegram-bot-api/v5"

	"elfbot/channels"
	"elfbot/channels/internal/transport"
)

// toastPatience is how long a press waits for its response before it is
// answered with nothing; Telegram refuses an answer that comes much later.
const toastPatience = 8 * time.Second

// listener is one run of Listen.
type listener struct {
	*Platform
	handle             channels.Handler
	window             *window
	incoming, outgoing transport.Lanes
	// replying outlives the run by a moment.
	replying context.Context
}

// dispatch queues an update for the handler, or reports false if there is
// nothing in it to handle.
func (l *listener) dispatch(ctx context.Context, u update) bool {
	var event channels.Event
	var lane channels.Chat
	switch m := u.Message; {
	case u.Membership != nil:
		l.noteStatus(decimal(u.Membership.Chat.ID), u.Membership.New.Status, time.Hour)
		return false
	case u.Press != nil && u.Press.Message == nil:
		l.outgoing.Go(func() { l.answer(u.Press.ID, "") })
		return false
	case u.Press != nil:
		event, lane = u.Press.event(), u.Press.Message.place()
	case u.Edited != nil && u.Edited.Text != "":
		event, lane = u.Edited.event(l.self.Load(), true), u.Edited.place()
	case m != nil && m.MigratedTo != 0:
		event, lane = l.migrated(decimal(m.Chat.ID), decimal(m.MigratedTo)), m.place()
	case m != nil && m.MigratedFrom != 0:
		// The repeat in the new chat's lane comes before anything said there.
		event, lane = l.migrated(decimal(m.MigratedFrom), decimal(m.Chat.ID)), m.place()
	case m != nil && m.Text != "":
		event, lane = m.event(l.self.Load(), false), m.place()
	default:
		return false
	}
	respond := func(response channels.Response) { l.queue(event, response) }
	if u.Press != nil {
		respond = l.awaitToast(u.Press.ID, event)
	}
	return l.incoming.Add(lane, func() {
		if event.Kind != channels.Migrated {
			event.Room, _ = l.Room(ctx, event.Chat)
		}
		response, handled := transport.Offer(ctx, l.log, l.handle, event)
		// An update cut short by shutdown stays with Telegram for the next run.
		if handled || ctx.Err() == nil {
			l.window.finish(u.ID)
		}
		respond(response)
	})
}

// awaitToast makes sure that a press is answered once, and returns what
// delivers the response to it.
func (l *listener) awaitToast(query string, event channels.Event) func(channels.Response) {
	overdue := time.AfterFunc(toastPatience, func() { l.answer(query, "") })
	return func(response channels.Response) {
		unanswered := overdue.Stop()
		if unanswered && response.Private && !response.Replace && !transport.Silent(response.Message) {
			text := strings.TrimSpace(response.Message.Text.String())
			l.outgoing.Go(func() {
				if !l.answer(query, transport.Shorten(text, maxToastUnits)) {
					l.queue(event, response)
				}
			})
			return
		}
		if unanswered {
			l.outgoing.Go(func() { l.answer(query, "") })
		}
		l.queue(event, response)
	}
}

// answer stops the spinner on a pressed button, and shows text to whoever pressed it.
func (l *listener) answer(query, text string) bool {
	params := tgbotapi.Params{"callback_query_id": query}
	params.AddNonEmpty("text", strings.ToValidUTF8(text, "\uFFFD"))
	// A toast is gone before a sentence can be read.
	params.AddBool("show_alert", transport.Units(text) > 40)
	err := l.request(l.replying, "answers", call{method: "answerCallbackQuery", params: params})
	if err != nil {
		l.log.Debug("cannot answer a button press", "error", err)
	}
	return err == nil
}

func (l *listener) queue(event channels.Event, response channels.Response) {
	if transport.Silent(response.Message) {
		return
	}
	queued := l.outgoing.Add(event.Chat, func() {
		if err := l.deliver(l.replying, event, response); err != nil {
			l.log.Warn("cannot deliver a response", "chat", event.Chat.ID, "error", err)
		}
	})
	if !queued {
		l.log.Warn("dropped a response: too many are waiting", "chat", event.Chat.ID)
	}
}

func (l *listener) deliver(ctx context.Context, event channels.Event, response channels.Response) error {
	message := response.Message
	if response.Replace && event.Kind == channels.Pressed {
		return l.Edit(ctx, event.Chat, event.Message, message)
	}
	if response.Private && event.Room.Group && event.From.ID != "" {
		// A bot may write only to people who have written to it.
		message.ReplyTo = 0
		if _, err := l.Send(ctx, channels.Chat{ID: event.From.ID}, message); !errors.Is(err, channels.ErrUndeliverable) {
			return err
		}
		message.ReplyTo = event.Message
	}
	_, err := l.Send(ctx, event.Chat, message)
	return err
}

// relayMigrations passes on the migrations that Send and Edit come across.
func (l *listener) relayMigrations(ctx context.Context) {
	for {
		select {
		case event := <-l.migrations:
			l.incoming.Add(event.Chat, func() {
				response, _ := transport.Offer(ctx, l.log, l.handle, event)
				l.queue(event, response)
			})
		case <-ctx.Done():
			return
		}
	}
}
