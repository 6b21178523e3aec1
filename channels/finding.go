package channels

import "context"

// Diagnoser is the part of a Platform that checks its own set-up.
type Diagnoser interface {
	// Diagnose checks the credentials, what the bot can hear, and its right to
	// post in each chat. It posts nothing, disturbs no running bot, and needs
	// no Connect before it.
	Diagnose(ctx context.Context, chats []Chat) []Finding
}

// Finding is the result of one check of a platform's set-up.
type Finding struct {
	Subject string `json:"subject"`
	OK      bool   `json:"ok"`
	Detail  string `json:"detail"`
	// Fix says what to do. Where OK is set, it is optional advice.
	Fix string `json:"fix,omitempty"`
}
