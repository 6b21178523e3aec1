// Package chat is the bot's side of the conversation, on any platform: it
// draws prompts and results, delivers them, and acts on answers and commands.
package chat

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"elfbot/channels"
	"elfbot/gate"
	"elfbot/internal/audit"
	"elfbot/internal/pipeline"
	"elfbot/internal/team"
	"elfbot/replyparse"
	"elfbot/store"
)

// Services is what a bot works with.
type Services struct {
	Store    store.Store
	Team     *team.Directory
	Pipeline *pipeline.Pipeline
	Audit    *audit.Log
	// Replies returns the parser of answers, which a reload may replace.
	Replies func() *replyparse.Parser
	// Assistant is nil while no model is set for the built-in agent.
	Assistant Assistant
	Log       *slog.Logger
}

// Bot serves one platform.
type Bot struct {
	Services
	platform channels.Platform
	courier  *courier
	// deafUntil is the last time, in Unix nanoseconds, that messages may have been missed.
	deafUntil atomic.Int64
}

// New returns a bot for a platform that is connected.
func New(platform channels.Platform, services Services) *Bot {
	b := &Bot{Services: services, platform: platform}
	b.courier = &courier{Bot: b, rounds: map[string]*round{}}
	return b
}

// Run listens and delivers until ctx ends or the platform refuses the bot.
// Only one replica at a time may run a platform's bot.
func (b *Bot) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cancel()
	tasks.Go(func() { b.courier.run(ctx) })
	tasks.Go(func() { b.publishMenu(ctx) })
	return b.platform.Listen(ctx, b.handle)
}

func (b *Bot) handle(ctx context.Context, event channels.Event) (response channels.Response, err error) {
	place := gate.Place{Platform: b.platform.Name(), Chat: event.Chat}
	switch event.Kind {
	case channels.Missed:
		b.deafUntil.Store(time.Now().UnixNano())
	case channels.Migrated:
		err = b.follow(ctx, place, event.NewChatID)
	case channels.Pressed:
		response, err = b.pressed(ctx, place, event)
	case channels.Said:
		response, err = b.said(ctx, place, event)
	}
	if len(response.Message.Text) > 0 {
		drawn := response.Message
		drawn.Text = tidy(drawn.Text)
		response.Message = fit(b.platform, func(*excerpts) channels.Message {
			drawn.Text = slices.Clone(drawn.Text)
			return drawn
		})
	}
	return response, err
}

func (b *Bot) said(ctx context.Context, place gate.Place, event channels.Event) (channels.Response, error) {
	if event.Room.Group {
		if err := b.noteSpeaker(ctx, place, event); err != nil {
			return channels.Response{}, err
		}
	}
	if event.Secondhand {
		return channels.Response{}, nil
	}
	text := strings.TrimSpace(event.Text)
	isCommand := strings.HasPrefix(text, "/")
	answer := b.Replies().Parse(text)
	if !isCommand && answer.Kind == replyparse.None && !event.Addressed {
		return channels.Response{}, nil
	}
	t, err := b.begin(ctx, place, event)
	switch {
	case err != nil:
		return channels.Response{}, err
	case isCommand:
		return t.command(ctx, text)
	case answer.Kind != replyparse.None:
		return t.typedAnswer(ctx, answer)
	}
	return t.talk(ctx)
}

func (b *Bot) noteSpeaker(ctx context.Context, place gate.Place, event channels.Event) error {
	var interrupted []gate.Prompt
	err := b.Store.View(ctx, func(r store.Reader) (err error) {
		interrupted, err = b.Pipeline.Gate.Interrupts(r, place, event.From.ID)
		return err
	})
	if err != nil || len(interrupted) == 0 {
		return err
	}
	b.courier.awaitPosting(ctx, place)
	return b.Store.Update(ctx, func(tx store.Tx) error {
		return b.Pipeline.Gate.Heard(tx, place, event.From.ID, event.Message)
	})
}

// follow moves the channels and prompts of a chat that has a new id.
func (b *Bot) follow(ctx context.Context, from gate.Place, newID string) error {
	var moved []string
	err := b.Store.Update(ctx, func(tx store.Tx) (err error) {
		moved, err = b.Team.Move(tx, from, newID)
		for _, name := range moved {
			event := audit.Event{Type: audit.AdminChange, Channel: name, Rule: "chat_moved", Subject: from.ID, Detail: newID}
			err = errors.Join(err, b.Pipeline.Gate.Move(tx, name, from, newID), b.Audit.Append(tx, event))
		}
		return err
	})
	if err == nil && len(moved) > 0 {
		b.Log.Info("a chat has a new id, and elfbot has followed it", "channels", moved, "old", from.ID, "new", newID)
	}
	return err
}
