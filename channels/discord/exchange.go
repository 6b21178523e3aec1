package discord

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/bwmarrin/discordgo"

	"elfbot/channels"
	"elfbot/channels/internal/transport"
)

// deferAfter is how long a response may take to serve as the acknowledgement.
// The rest of Discord's three seconds is left for the network and a retry.
const deferAfter = time.Second

// outcome is an event, now with its chat, and the handler's response.
type outcome struct {
	event channels.Event
	channels.Response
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
	if file := result.Message.File; file != nil {
		body.Attachments = []attachment{{Name: transport.FileName(file)}}
	}
	return x.webhook(ctx, http.MethodPatch, original, body, result.Message.File)
}

// original is the message of a pressed button, or the first response to a command.
const original = "/messages/@original"

func (x exchange) webhook(ctx context.Context, method, suffix string, body any, file *channels.File) error {
	path := "webhooks/" + url.PathEscape(x.Application) + "/" + url.PathEscape(x.Token) + suffix
	return x.request(ctx, call{method: method, path: path, body: body, file: file, secret: x.Token})
}
