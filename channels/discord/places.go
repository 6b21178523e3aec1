package discord

import (
	"context"
	"time"

	"github.com/bwmarrin/discordgo"

	"elfbot/channels"
)

type channel struct {
	ID     string                `json:"id"`
	Type   discordgo.ChannelType `json:"type"`
	Parent string                `json:"parent_id"`
}

// place is what the bot knows of a channel, none of which ever changes.
type place struct {
	// parent is set for a thread.
	parent string
	group  bool
	// guessUntil is set where the look-up failed.
	guessUntil time.Time
}

func (c channel) place() place {
	known := place{group: c.Type != discordgo.ChannelTypeDM}
	// The parent of any other channel is its category.
	if (&discordgo.Channel{Type: c.Type}).IsThread() {
		known.parent = c.Parent
	}
	return known
}

func (p *Platform) remember(id string, known place) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.places[id] = known
}

// locate describes a channel. If Discord will not, it passes for a server's
// channel: a thread is then a chat of its own, where no prompt is open.
func (p *Platform) locate(ctx context.Context, id string) place {
	p.mu.Lock()
	known, ok := p.places[id]
	p.mu.Unlock()
	if ok && (known.guessUntil.IsZero() || time.Now().Before(known.guessUntil)) {
		return known
	}
	var about channel
	err := p.lookUp(ctx, channelPath(channels.Chat{ID: id}), &about)
	if known = about.place(); err != nil {
		p.log.Debug("cannot look up a channel", "channel", id, "error", err)
		known = place{group: true, guessUntil: time.Now().Add(10 * time.Second)}
	}
	if ctx.Err() == nil {
		p.remember(id, known)
	}
	return known
}

func (p *Platform) room(known place) channels.Room {
	return channels.Room{Group: known.group, HearsAll: !known.group || p.hearsAll.Load()}
}

// Room implements channels.Platform.
func (p *Platform) Room(ctx context.Context, chat channels.Chat) (channels.Room, error) {
	if chat.Thread != "" {
		return p.room(place{group: true}), nil
	}
	return p.room(p.locate(ctx, chat.ID)), ctx.Err()
}
