package chat

import (
	"context"

	"elfbot/channels"
	"elfbot/internal/team"
)

// Assistant is the built-in agent, as the chat sees it.
type Assistant interface{}

// talk replies to a message for the bot that is neither a command nor an
// answer to a prompt. In a group it stays silent.
func (t *turn) talk(context.Context) (channels.Response, error) {
	if t.event.Room.Group || t.role == team.Blocked || t.event.Text == "" {
		return channels.Response{}, nil
	}
	return t.reply(t.say.Text("not_understood")), nil
}

func talkCommands() []command { return nil }
