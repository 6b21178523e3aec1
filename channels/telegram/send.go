package telegram

import (
	"context"
	"fmt"
	"maps"
	"strings"

	tgbotapi "github.com/go-telegram-bot-api/telegram-bot-api/v5"

	"elfbot/channels"
	"elfbot/channels/internal/transport"
)

// Send implements channels.Platform. A file goes first, as a message of its
// own: a caption holds too little, and no text should speak of a file that
// never came. Telegram cannot drop repeats, so Message.Key has no effect.
func (p *Platform) Send(ctx context.Context, chat channels.Chat, message channels.Message) (channels.MessageID, error) {
	params, fits := content(message)
	if !fits || transport.Oversized(message) {
		return 0, transport.ErrUnfit
	}
	// Telegram refuses an empty file.
	if file := message.File; file != nil && len(file.Content) > 0 {
		document := tgbotapi.RequestFile{Name: "document", Data: tgbotapi.FileBytes{Name: transport.FileName(file), Bytes: file.Content}}
		upload := call{method: "sendDocument", files: []tgbotapi.RequestFile{document}, timeout: transport.UploadTimeout,
			params: tgbotapi.Params{"disable_notification": "true", "disable_content_type_detection": "true"}}
		if _, err := p.post(ctx, chat, 0, upload); err != nil {
			return 0, err
		}
	}
	return p.post(ctx, chat, message.ReplyTo, call{method: "sendMessage", params: params})
}

// post adds a message to a chat, following the chat if it has migrated.
func (p *Platform) post(ctx context.Context, chat channels.Chat, replyTo channels.MessageID, c call) (channels.MessageID, error) {
	var posted struct {
		ID channels.MessageID `json:"message_id"`
	}
	c.result = &posted
	attempt := func() error {
		target, addressed := p.current(chat), c
		addressed.params = address(target)
		maps.Copy(addressed.params, c.params)
		// Message ids do not survive a migration.
		if replyTo != 0 && target == chat {
			addressed.params["reply_parameters"] = fmt.Sprintf(`{"message_id":%d,"allow_sending_without_reply":true}`, replyTo)
		}
		return p.request(ctx, target.ID, addressed)
	}
	err := attempt()
	if p.noteMigration(chat.ID, err) {
		err = attempt()
	}
	return posted.ID, err
}

// Edit implements channels.Platform. It does not follow a migration, because
// the same id means another message in the new chat.
func (p *Platform) Edit(ctx context.Context, chat channels.Chat, id channels.MessageID, message channels.Message) error {
	params, fits := content(message)
	if !fits {
		return transport.ErrUnfit
	}
	params["chat_id"], params["message_id"] = chat.ID, fmt.Sprint(id)
	err := p.request(ctx, chat.ID, call{method: "editMessageText", params: params})
	if strings.Contains(refusalIn(err).description, "message is not modified") {
		return nil
	}
	p.noteMigration(chat.ID, err)
	return err
}

func address(chat channels.Chat) tgbotapi.Params {
	params := tgbotapi.Params{"chat_id": chat.ID}
	params.AddNonEmpty("message_thread_id", chat.Thread)
	return params
}

// current returns the chat under its newest id.
func (p *Platform) current(chat channels.Chat) channels.Chat {
	p.mu.Lock()
	defer p.mu.Unlock()
	if id, ok := p.moved[chat.ID]; ok {
		return channels.Chat{ID: id}
	}
	return chat
}

// noteMigration reports whether err says that the chat has a new id, and if so
// tells the listener.
func (p *Platform) noteMigration(chat string, err error) bool {
	to := refusalIn(err).migratedTo
	if to == 0 {
		return false
	}
	select {
	case p.migrations <- p.migrated(chat, decimal(to)):
	default:
		p.log.Warn("a chat has a new id; put it in the config", "chat", chat, "new_id", to)
	}
	return true
}

func (p *Platform) migrated(from, to string) channels.Event {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.moved[from] = to
	return channels.Event{
		Kind: channels.Migrated, ID: "migrated:" + from + ":" + to,
		Chat: channels.Chat{ID: from}, Room: channels.Room{Group: true}, NewChatID: to,
	}
}
