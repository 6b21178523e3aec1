package terminal

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"elfbot/channels"
)

const (
	// A script's next line waits this long at most for the bot to speak, and
	// then for settle more, in which the bot records what it has posted.
	patience = 2 * time.Second
	settle   = 100 * time.Millisecond
	// offers is how often a line is offered to a handler that fails.
	offers = 5
)

// Listen passes each line to handle until ctx ends; the end of the input does
// not end it. The lines of a script are paced, so that an answer follows the
// prompt that the line before it caused.
func (p *Platform) Listen(ctx context.Context, handle channels.Handler) error {
	p.startInput.Do(func() { go p.read() })
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case next := <-p.lines:
			if p.interactive {
				p.deliver(ctx, next, handle)
			} else {
				p.deliverPaced(ctx, next, handle)
			}
		}
	}
	return nil
}

func (p *Platform) deliverPaced(ctx context.Context, next line, handle channels.Handler) {
	p.mu.Lock()
	// After an answer, the call's result is awaited too. It would otherwise be
	// taken for the reply to the next command.
	await := strings.HasPrefix(next.text, "/") || p.asking
	p.asking = false
	select {
	case <-p.spoke:
	default:
	}
	next.unique, next.place = p.ids.stamp()
	p.mu.Unlock()

	p.deliver(ctx, next, handle)
	if !await {
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(patience):
	case <-p.spoke:
		time.Sleep(settle)
	}
}

func (p *Platform) deliver(ctx context.Context, next line, handle channels.Handler) {
	if next.tooLong {
		p.notify(ctx, fmt.Sprintf("That line is over %d bytes, and was ignored. Pass a long command to elfbot run.", p.lineLimit()))
		return
	}
	event := p.event(next)
	response, err := backoff.Retry(ctx, func() (channels.Response, error) { return handle(ctx, event) }, backoff.WithMaxTries(offers))
	// If the output is broken, there is nowhere to say so.
	switch {
	case err != nil && ctx.Err() == nil:
		p.notify(ctx, "That line could not be handled, and nothing was done. Try it again.")
	case err != nil, len(response.Message.Text) == 0 && response.Message.File == nil:
	case response.Replace && event.Kind == channels.Pressed:
		_ = p.Edit(ctx, event.Chat, event.Message, response.Message)
	default:
		_, _ = p.Send(ctx, event.Chat, response.Message)
	}
}

func (p *Platform) notify(ctx context.Context, text string) {
	_, _ = p.Send(ctx, channels.Chat{ID: ChatID}, channels.Message{Text: channels.Text{{Text: text}}})
}

func (p *Platform) event(next line) channels.Event {
	event := channels.Event{
		Kind:      channels.Said,
		ID:        strconv.FormatUint(uint64(next.unique), 10),
		Chat:      channels.Chat{ID: ChatID},
		Room:      channels.Room{HearsAll: true},
		From:      channels.Sender{ID: UserID, Name: UserID},
		Message:   next.place,
		Text:      next.text,
		Addressed: true,
	}
	if id, data, found := p.button(next); found {
		event.Kind, event.Message, event.Data, event.Text = channels.Pressed, id, data, ""
	}
	return event
}

// button finds the button whose number was typed, if it was shown by then.
func (p *Platform) button(next line) (id channels.MessageID, data string, found bool) {
	typed, err := strconv.Atoi(next.text)
	if err != nil {
		return 0, "", false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range p.shown.Keys() {
		message, _ := p.shown.Peek(id)
		for data, number := range message.numbers {
			if number == typed && id < next.place {
				return id, data, true
			}
		}
	}
	return 0, "", false
}
