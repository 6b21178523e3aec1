package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/bwmarrin/discordgo"
	lru "github.com/hashicorp/golang-lru/v2"

	"elfbot/channels"
	"elfbot/channels/internal/transport"
)

// listener is one run of Listen. Only the goroutine that reads the gateway
// changes its fields, and that goroutine never waits for the handler.
type listener struct {
	*Platform
	handle   channels.Handler
	incoming transport.Lanes
	outgoing *transport.Outbox
	intents  discordgo.Intent
	resume   *session
	// caughtUp is closed once the handler knows of the gap before this session.
	caughtUp chan struct{}
	// ownRoles holds, by server, the role that Discord made for the bot.
	ownRoles     map[string]string
	interactions *lru.Cache[string, struct{}]
}

func newListener(ctx context.Context, p *Platform, handle channels.Handler) *listener {
	interactions, _ := lru.New[string, struct{}](1024) // Only a size below 1 fails.
	l := &listener{
		Platform: p, handle: handle, outgoing: transport.NewOutbox(ctx, p, p.directChat, p.log),
		intents: baseIntents | discordgo.IntentMessageContent, resume: &session{},
		caughtUp: make(chan struct{}), ownRoles: map[string]string{}, interactions: interactions,
	}
	close(l.caughtUp)
	return l
}

type ready struct {
	Session     string      `json:"session_id"`
	ResumeURL   string      `json:"resume_gateway_url"`
	User        user        `json:"user"`
	Application application `json:"application"`
}

type role struct {
	ID   string `json:"id"`
	Tags struct {
		Bot string `json:"bot_id"`
	} `json:"tags"`
}

type guild struct {
	ID       string    `json:"id"`
	Roles    []role    `json:"roles"`
	Channels []channel `json:"channels"`
	Threads  []channel `json:"threads"`
}

type newRole struct {
	Guild string `json:"guild_id"`
	Role  role   `json:"role"`
}

func (l *listener) dispatch(ctx context.Context, f frame) error {
	switch f.Type {
	case "READY":
		return with(f, func(r ready) { l.begin(ctx, r) })
	case "GUILD_CREATE":
		return with(f, l.learnGuild)
	case "GUILD_ROLE_CREATE":
		return with(f, func(r newRole) { l.learnGuild(guild{ID: r.Guild, Roles: []role{r.Role}}) })
	case "CHANNEL_CREATE", "THREAD_CREATE":
		return with(f, func(c channel) { l.remember(c.ID, c.place()) })
	case "MESSAGE_CREATE", "MESSAGE_UPDATE":
		return with(f, func(m message) { l.hear(ctx, m, f.Type == "MESSAGE_UPDATE") })
	case "INTERACTION_CREATE":
		return with(f, func(i interaction) { l.interact(ctx, i) })
	}
	return nil
}

func with[T any](f frame, use func(T)) error {
	var data T
	err := json.Unmarshal(f.Data, &data)
	if err == nil {
		use(data)
	}
	return err
}

// begin starts a fresh session. Whatever was said before it is lost.
func (l *listener) begin(ctx context.Context, r ready) {
	l.quota.started()
	l.resume.id, l.resume.resumeURL = r.Session, r.ResumeURL
	l.hearsAll.Store(l.intents != baseIntents)
	known := l.self.Load()
	l.self.Store(&account{user: cmp.Or(r.User.ID, known.user), application: cmp.Or(r.Application.ID, known.application)})
	caughtUp := make(chan struct{})
	l.caughtUp = caughtUp
	l.incoming.Go(func() {
		defer close(caughtUp)
		transport.Offer(ctx, l.log, l.handle, transport.Missed())
	})
}

func (l *listener) learnGuild(g guild) {
	for _, c := range slices.Concat(g.Channels, g.Threads) {
		l.remember(c.ID, c.place())
	}
	for _, r := range g.Roles {
		if r.Tags.Bot != "" && r.Tags.Bot == l.self.Load().user {
			l.ownRoles[g.ID] = r.ID
		}
	}
}

func (l *listener) hear(ctx context.Context, m message, edited bool) {
	self := l.self.Load().user
	// Another bot's response to a command is speech too; a join or a pin is not.
	speech := slices.Contains([]discordgo.MessageType{
		discordgo.MessageTypeDefault, discordgo.MessageTypeReply, discordgo.MessageTypeChatInputCommand, discordgo.MessageTypeContextMenuCommand,
	}, m.Type)
	if speech && m.Author.ID != "" && m.Author.ID != self {
		l.offer(ctx, m.origin, m.event(self, l.ownRoles[m.Guild], edited), l.outgoing.Queue)
	}
}

// offer queues an event for the handler, and always calls respond once.
func (l *listener) offer(ctx context.Context, from origin, event channels.Event, respond func(channels.Event, channels.Response)) {
	if from.Guild == "" {
		l.remember(from.Channel, place{})
	}
	event.Chat = channels.Chat{ID: from.Channel}
	caughtUp := l.caughtUp
	queued := l.incoming.Add(event.Chat, func() {
		<-caughtUp
		known := l.locate(ctx, from.Channel)
		if event.Room = l.room(known); known.parent != "" {
			event.Chat = channels.Chat{ID: known.parent, Thread: from.Channel}
		}
		response, _ := transport.Offer(ctx, l.log, l.handle, event)
		respond(event, response)
	})
	if !queued {
		l.log.Warn("dropped an event: too many are waiting", "chat", from.Channel)
		respond(channels.Event{}, channels.Response{})
	}
}
