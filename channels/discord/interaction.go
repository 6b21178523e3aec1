package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"elfbot/channels"
	"elfbot/channels/internal/transport"
)

// deferAfter is how long a response may take to serve as the acknowledgement.
// The rest of Discord's three seconds is left for the network and a retry.
const deferAfter = time.Second

type interaction struct {
	origin
	ID          string                    `json:"id"`
	Application string                    `json:"application_id"`
	Token       string                    `json:"token"`
	Type        discordgo.InteractionType `json:"type"`
	User        user                      `json:"user"`
	Place       channel                   `json:"channel"`
	Message     struct {
		ID string `json:"id"`
	} `json:"message"`
	Data struct {
		CustomID string `json:"custom_id"`
		Name     string `json:"name"`
		Options  []struct {
			Value json.RawMessage `json:"value"`
		} `json:"options"`
	} `json:"data"`
}

func (i interaction) pressed() bool { return i.Type == discordgo.InteractionMessageComponent }

func (i interaction) event() channels.Event {
	who := cmp.Or(i.Member.User, i.User)
	event := channels.Event{ID: "interaction:" + i.ID, From: i.sender(who), Addressed: true, Secondhand: who.Bot || who.ID == ""}
	if i.pressed() {
		event.Kind, event.Message, event.Data = channels.Pressed, messageID(i.Message.ID), i.Data.CustomID
		return event
	}
	words := []string{"/" + i.Data.Name}
	for _, option := range i.Data.Options {
		word := string(option.Value)
		_ = json.Unmarshal(option.Value, &word) // A value that is no string stays as written.
		words = append(words, word)
	}
	// A command is no message, but its id has the same place in time.
	event.Kind, event.Message, event.Text = channels.Said, messageID(i.ID), strings.TrimSpace(strings.Join(words, " "))
	return event
}

// outcome is an event, now with its chat, and the handler's response.
type outcome struct {
	event channels.Event
	channels.Response
}

func (l *listener) interact(ctx context.Context, i interaction) {
	if !i.pressed() && i.Type != discordgo.InteractionApplicationCommand {
		return
	}
	// A repeat would race the original for the one acknowledgement.
	if repeat, _ := l.interactions.ContainsOrAdd(i.ID, struct{}{}); repeat {
		return
	}
	if i.Place.ID != "" {
		l.remember(i.Place.ID, i.Place.place())
	}
	i.Channel, i.Application = cmp.Or(i.Channel, i.Place.ID), cmp.Or(i.Application, l.self.Load().application)
	handled := make(chan outcome, 1)
	l.outgoing.Go(func() {
		if err := (exchange{l, i}).conclude(l.outgoing.Context(), handled); err != nil {
			l.log.Warn("cannot respond to an interaction", "chat", i.Channel, "error", err)
		}
	})
	l.offer(ctx, i.origin, i.event(), func(event channels.Event, response channels.Response) { handled <- outcome{event, response} })
}

// exchange is the bot's side of one interaction.
type exchange struct {
	*listener
	interaction
}

// conclude acknowledges the interaction in time, and delivers its response.
func (x exchange) conclude(ctx context.Context, handled chan outcome) error {
	select {
	case result := <-handled:
		// An upload could outlast the deadline.
		if body, fits := x.body(result); fits && result.Message.File == nil {
			kind := discordgo.InteractionResponseChannelMessageWithSource
			if x.replaces(result) {
				kind = discordgo.InteractionResponseUpdateMessage
			}
			err := x.acknowledge(ctx, kind, body)
			if err == nil {
				return nil
			}
			return x.followUp(ctx, result, err)
		}
		handled <- result
	case <-time.After(deferAfter):
	}
	var err error
	if x.pressed() {
		err = x.acknowledge(ctx, discordgo.InteractionResponseDeferredMessageUpdate, nil)
	} else {
		// Who may see the response is not known yet, and cannot be narrowed later.
		err = x.acknowledge(ctx, discordgo.InteractionResponseDeferredChannelMessageWithSource, struct {
			Flags discordgo.MessageFlags `json:"flags"`
		}{discordgo.MessageFlagsEphemeral})
	}
	if err == nil && !x.pressed() {
		return x.endThinking(ctx, <-handled)
	}
	return x.followUp(ctx, <-handled, err)
}

func (x exchange) replaces(result outcome) bool { return result.Replace && x.pressed() }

func (x exchange) body(result outcome) (*payload, bool) {
	body, fits := compose(result.Message)
	if fits && result.Private && !x.replaces(result) {
		body.Flags |= discordgo.MessageFlagsEphemeral
	}
	return body, fits && !transport.Oversized(result.Message)
}

// errAcknowledged means that another copy of the bot got there first.
var errAcknowledged = errors.New("already acknowledged")

func (x exchange) acknowledge(ctx context.Context, kind discordgo.InteractionResponseType, data any) error {
	c := call{method: http.MethodPost, path: "interactions/" + url.PathEscape(x.ID) + "/" + url.PathEscape(x.Token) + "/callback", secret: x.Token}
	c.body = struct {
		Type discordgo.InteractionResponseType `json:"type"`
		Data any                               `json:"data,omitempty"`
	}{kind, data}
	attempts := 0
	err := x.pacer.Do(ctx, c.limitKey(), func() error {
		attempts++
		return x.once(ctx, c)
	})
	switch {
	case refusalIn(err).code != discordgo.ErrCodeInteractionHasAlreadyBeenAcknowledged:
		return err
	case attempts > 1: // An earlier attempt worked, and its answer was lost.
		return nil
	}
	return errAcknowledged
}

// followUp delivers a response that did not go with the acknowledgement, which
// ended in ackErr.
func (x exchange) followUp(ctx context.Context, result outcome, ackErr error) error {
	if transport.Silent(result.Message) {
		return nil
	}
	body, fits := x.body(result)
	switch acknowledged := ackErr == nil || errors.Is(ackErr, errAcknowledged); {
	case !fits:
		return transport.ErrUnfit
	case acknowledged && x.replaces(result):
		return x.webhook(ctx, http.MethodPatch, original, body, nil)
	case acknowledged && result.Private:
		return x.webhook(ctx, http.MethodPost, "", body, result.Message.File)
	}
	// An ordinary message needs no live interaction, and a retry cannot double it.
	x.outgoing.Queue(result.event, result.Response)
	return nil
}

// endThinking resolves the private placeholder of a deferred command. A public
// response is posted beside it, or shown in it if the chat will not take it.
func (x exchange) endThinking(ctx context.Context, result outcome) error {
	body, fits := compose(result.Message)
	if !fits || transport.Oversized(result.Message) {
		err := x.webhook(ctx, http.MethodDelete, original, nil, nil)
		if !transport.Silent(result.Message) {
			err = transport.ErrUnfit
		}
		return err
	}
	if !result.Private {
		if _, err := x.Send(ctx, result.event.Chat, result.Message); err == nil {
			return x.webhook(ctx, http.MethodDelete, original, nil, nil)
		}
	}
	return x.webhook(ctx, http.MethodPatch, original, body, result.Message.File)
}

// original is the message of a pressed button, or the first response to a command.
const original = "/messages/@original"

func (x exchange) webhook(ctx context.Context, method, suffix string, body any, file *channels.File) error {
	path := "webhooks/" + url.PathEscape(x.Application) + "/" + url.PathEscape(x.Token) + suffix
	return x.request(ctx, call{method: method, path: path, body: body, file: file, secret: x.Token})
}
