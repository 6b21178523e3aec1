package telegram

import (
	"context"
	"strings"
	"time"

	tgbotapi "github.com/go-telegram-bot-api/telegram-bot-api/v5"

	"elfbot/channels"
	"elfbot/channels/internal/transport"
)

// toastPatience is how long a press waits for its response before it is
// answered with nothing: the button spins until then, and Telegram refuses an
// answer that comes much later.
const toastPatience = 2500 * time.Millisecond

// listener is one run of Listen.
type listener struct {
	*Platform
	handle   channels.Handler
	window   *window
	incoming transport.Lanes
	outgoing *transport.Outbox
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
	case m != nil && m.OpensTopic == nil && m.From.ID != l.self.Load().ID:
		// A picture or a voice message has no text, but a bare yes may be meant for it.
		event, lane = m.event(l.self.Load(), false), m.place()
	default:
		return false
	}
	respond := l.outgoing.Queue
	if u.Press != nil {
		respond = l.awaitToast(u.Press.ID)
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
		respond(event, response)
	})
}

// awaitToast makes sure that a press is answered once, and returns what
// delivers the response to it.
func (l *listener) awaitToast(query string) func(channels.Event, channels.Response) {
	overdue := time.AfterFunc(toastPatience, func() { l.answer(query, "") })
	return func(event channels.Event, response channels.Response) {
		unanswered := overdue.Stop()
		if unanswered && response.Private && !response.Replace && !transport.Silent(response.Message) {
			text := strings.TrimSpace(response.Message.Text.String())
			l.outgoing.Go(func() {
				if !l.answer(query, transport.Shorten(text, maxToastUnits)) {
					l.outgoing.Queue(event, response)
				}
			})
			return
		}
		if unanswered {
			l.outgoing.Go(func() { l.answer(query, "") })
		}
		l.outgoing.Queue(event, response)
	}
}

// answer stops the spinner on a pressed button, and shows text to whoever pressed it.
func (l *listener) answer(query, text string) bool {
	params := tgbotapi.Params{"callback_query_id": query}
	params.AddNonEmpty("text", strings.ToValidUTF8(text, "\uFFFD"))
	// A toast is gone before a sentence can be read.
	params.AddBool("show_alert", transport.Units(text) > 40)
	err := l.request(l.outgoing.Context(), "answers", call{method: "answerCallbackQuery", params: params})
	if err != nil {
		l.log.Debug("cannot answer a button press", "error", err)
	}
	return err == nil
}

// relayMigrations passes on the migrations that Send and Edit come across.
func (l *listener) relayMigrations(ctx context.Context) {
	for {
		select {
		case event := <-l.migrations:
			l.incoming.Add(event.Chat, func() {
				response, _ := transport.Offer(ctx, l.log, l.handle, event)
				l.outgoing.Queue(event, response)
			})
		case <-ctx.Done():
			return
		}
	}
}

// directChat returns the chat with a user. The bot may write there only if the
// user has written first.
func directChat(_ context.Context, user string) (channels.Chat, error) {
	return channels.Chat{ID: user}, nil
}
