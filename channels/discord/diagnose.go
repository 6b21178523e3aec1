package discord

import (
	"context"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"elfbot/channels"
)

// Diagnose implements channels.Diagnoser.
func (p *Platform) Diagnose(ctx context.Context, chats []channels.Chat) []channels.Finding {
	bot, err := p.Connect(ctx)
	if err != nil {
		return []channels.Finding{{Subject: "discord token", Detail: err.Error(), Fix: "check token and api_url under [discord]"}}
	}
	intent := channels.Finding{Subject: "discord content intent", OK: true, Detail: "on: the bot hears every message"}
	endpoint := channels.Finding{Subject: "discord interactions", OK: true, Detail: "buttons and slash commands come over the gateway"}
	app, err := p.application(ctx)
	if err != nil {
		intent.Detail = "not checked: " + err.Error()
		endpoint.Detail = intent.Detail
	} else if !app.hasContentIntent() {
		intent.Detail = "off: on servers the bot hears only buttons, slash commands, mentions, and replies that ping it"
		intent.Fix = "for a bare yes to count, " + intentFix
	}
	if app.Endpoint != "" {
		endpoint.OK, endpoint.Detail = false, "buttons and slash commands go to a web address, so the bot never gets them"
		endpoint.Fix = "clear Interactions Endpoint URL in the Developer Portal under General Information"
	}
	findings := []channels.Finding{{Subject: "discord token", OK: true, Detail: "the bot is " + bot.Name}, intent, endpoint}
	for _, chat := range chats {
		finding := channels.Finding{Subject: "discord chat " + chat.ID}
		finding.Detail, finding.Fix = p.checkChat(ctx, chat, bot)
		finding.OK = finding.Fix == ""
		findings = append(findings, finding)
	}
	return findings
}

// checkChat returns a fix only if the bot cannot work in the chat.
func (p *Platform) checkChat(ctx context.Context, chat channels.Chat, bot channels.Bot) (detail, fix string) {
	var target discordgo.Channel
	if err := p.lookUp(ctx, channelPath(chat), &target); err != nil {
		return err.Error(), "check the channel's id, and invite the bot: " + bot.InviteURL
	}
	switch {
	case target.GuildID == "":
		return "a direct chat; whether the person takes messages shows only on posting", ""
	case target.IsThread() && target.ParentID != chat.ID:
		return "the id is that of a thread", "use " + target.ParentID + " as the chat and " + target.ID + " as its thread"
	case slices.Contains([]discordgo.ChannelType{discordgo.ChannelTypeGuildCategory, discordgo.ChannelTypeGuildForum, discordgo.ChannelTypeGuildMedia}, target.Type):
		return "a category or a forum takes no messages itself", "use a text channel, or name one of the forum's posts as the thread"
	case target.ThreadMetadata != nil && target.ThreadMetadata.Locked:
		return "the thread is locked", "unlock it, or use another"
	}
	granted, err := p.permissions(ctx, chat.ID, target.GuildID, bot.ID)
	if err != nil {
		return "the bot sees the channel; its permissions were not checked: " + err.Error(), ""
	}
	needs := []permission{
		{discordgo.PermissionViewChannel, "View Channel"},
		{discordgo.PermissionAttachFiles, "Attach Files"},
		{discordgo.PermissionReadMessageHistory, "Read Message History"},
		{discordgo.PermissionSendMessages, "Send Messages"},
	}
	if target.IsThread() {
		needs[len(needs)-1] = permission{discordgo.PermissionSendMessagesInThreads, "Send Messages in Threads"}
	}
	var missing []string
	for _, need := range needs {
		// The library's "all permissions" predates threads, so administrators need a word.
		if granted&(need.bit|discordgo.PermissionAdministrator) == 0 {
			missing = append(missing, need.name)
		}
	}
	if missing != nil {
		return "the bot lacks " + strings.Join(missing, ", "), "give them to the bot's role in the channel's permissions"
	}
	return "the bot can post", ""
}

type permission struct {
	bit  int64
	name string
}

// permissions lets the library work out roles and overwrites for a channel.
func (p *Platform) permissions(ctx context.Context, channelID, guildID, userID string) (int64, error) {
	var (
		parent discordgo.Channel
		server discordgo.Guild
		member discordgo.Member
	)
	for path, result := range map[string]any{
		channelPath(channels.Chat{ID: channelID}):  &parent,
		"guilds/" + guildID:                        &server,
		"guilds/" + guildID + "/members/" + userID: &member,
	} {
		if err := p.lookUp(ctx, path, result); err != nil {
			return 0, err
		}
	}
	member.User = &discordgo.User{ID: userID}
	server.Channels, server.Members = []*discordgo.Channel{&parent}, []*discordgo.Member{&member}
	state := discordgo.NewState()
	if err := state.GuildAdd(&server); err != nil {
		return 0, err
	}
	return state.UserChannelPermissions(userID, channelID)
}
