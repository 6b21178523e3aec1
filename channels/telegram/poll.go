package telegram

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"strings"
	"time"

	tgbotapi "github.com/go-telegram-bot-api/telegram-bot-api/v5"

	"elfbot/channels"
	"elfbot/channels/internal/transport"
)

const (
	longPoll = 50 * time.Second
	// busyPoll spaces the polls while an update is being handled. Telegram then
	// answers at once, and with that update alone if the offset is repeated
	// within half a second.
	busyPoll = 550 * time.Millisecond
	// retention is how long Telegram keeps a message for the bot.
	retention = 24 * time.Hour
	// rivalry is how long conflicts must go on before they are more than the
	// overlap of a restart.
	rivalry = 2 * time.Minute

	rivalFix   = "another program is polling with this bot token; stop it, or give each its own bot"
	webhookFix = "a webhook is set for this bot, so it cannot poll; call the Bot API's deleteWebhook, or use another bot"
)

// Listen implements channels.Platform.
func (p *Platform) Listen(ctx context.Context, handle channels.Handler) error {
	ctx, stop := context.WithCancel(ctx)
	l := &listener{Platform: p, handle: handle, outgoing: transport.NewOutbox(ctx, p, directChat, p.log), window: newWindow()}
	l.incoming.Go(func() { l.relayMigrations(ctx) })
	err := l.poll(ctx)
	stop()
	l.incoming.Wait()
	if err == nil && l.window.unconfirmed() {
		l.confirm()
	}
	l.outgoing.Close()
	p.client.CloseIdleConnections()
	return err
}

// Cut implements channels.Platform.
func (p *Platform) Cut() bool { return p.cut.Load() }

func (l *listener) poll(ctx context.Context) error {
	defer l.cut.Store(false)
	pause := transport.Backoff(100*time.Millisecond, 15*time.Second)
	lastHeard := time.Now()
	var firstConflict, lastConflict time.Time
	for ctx.Err() == nil {
		offset, began := l.window.offset(), time.Now()
		// After a conflict or a fault the poll is short, so that its end shows at once.
		contested, wait := lastConflict.After(lastHeard), longPoll
		if contested || l.window.busy() || l.Cut() {
			wait = 0
		}
		updates, err := l.fetch(ctx, offset, wait)
		refused := refusalIn(err)
		l.cut.Store(err != nil)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, channels.ErrFatal):
			return err
		case refused.code == http.StatusConflict && strings.Contains(refused.description, "webhook"):
			return fmt.Errorf("%w: Telegram answered 409: %s", channels.ErrFatal, webhookFix)
		case refused.code == http.StatusConflict:
			if time.Since(lastConflict) > rivalry/2 {
				firstConflict = time.Now()
				l.log.Warn("Telegram answered 409, which is normal just after a restart; if it goes on, " + rivalFix)
			}
			if lastConflict = time.Now(); lastConflict.Sub(firstConflict) > rivalry {
				return fmt.Errorf("%w: Telegram keeps answering 409: %s", channels.ErrFatal, rivalFix)
			}
			transport.Sleep(ctx, time.Second)
			continue
		case err != nil:
			l.log.Warn("polling failed; trying again", "error", err)
			transport.Sleep(ctx, max(pause.NextBackOff(), refused.retryAfter))
			continue
		}
		pause.Reset()
		// The wall clock also counts the time that the machine slept.
		if contested || time.Now().Round(0).Sub(lastHeard) > retention {
			transport.Offer(ctx, l.log, l.handle, transport.Missed())
		}
		lastHeard = time.Now()
		l.window.confirmed(offset)
		if !l.admit(ctx, updates) && wait > 0 {
			// A proxy that does not hold the poll open must not make this loop spin.
			transport.Sleep(ctx, 20*time.Millisecond-time.Since(began))
		}
		l.window.settle(ctx, busyPoll)
	}
	return nil
}

// fetch asks for updates, and thereby confirms those below offset.
func (l *listener) fetch(ctx context.Context, offset int64, wait time.Duration) ([]json.RawMessage, error) {
	params := tgbotapi.Params{
		"timeout": decimal(int64(wait.Seconds())),
		"limit":   decimal(windowSize),
		// Left out, this would be whatever the bot's last program chose.
		"allowed_updates": `["message","edited_message","callback_query","my_chat_member"]`,
	}
	params.AddNonZero64("offset", offset)
	var updates []json.RawMessage
	err := l.once(ctx, call{method: "getUpdates", params: params, result: &updates, timeout: wait + transport.RequestTimeout})
	return updates, err
}

// confirm sends the last offset. It does not stay for the answer, which Telegram
// holds back for three seconds if the offset is a repeat. If it fails, the next
// run sees those updates again, which does no harm.
func (l *listener) confirm() {
	const linger = 100 * time.Millisecond
	ctx, hangUp := context.WithCancel(l.outgoing.Context())
	defer hangUp()
	trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { time.AfterFunc(linger, hangUp) }}
	_, _ = l.fetch(httptrace.WithClientTrace(ctx, trace), l.window.offset(), 0)
}

// admit starts on the updates not seen before, and reports whether there were any.
func (l *listener) admit(ctx context.Context, updates []json.RawMessage) (fresh bool) {
	for _, raw := range updates {
		// Each is decoded alone, so that one of an unexpected shape costs only itself.
		var u update
		err := json.Unmarshal(raw, &u)
		if !l.window.open(u.ID) {
			continue
		}
		fresh = true
		if err != nil {
			l.log.Warn("skipped an unreadable update", "update", u.ID, "error", err)
		}
		if err != nil || !l.dispatch(ctx, u) {
			l.window.finish(u.ID)
		}
	}
	return fresh
}
