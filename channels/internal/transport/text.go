package transport

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"elfbot/channels"
)

// ErrUnfit refuses a message that the platform would not take.
var ErrUnfit = fmt.Errorf("%w: the message is empty, or its text, buttons or file pass the platform's limits", channels.ErrUndeliverable)

// Units counts UTF-16 code units, the strictest measure that either service uses.
func Units(text string) int {
	units := 0
	for _, r := range text {
		units += utf16.RuneLen(r)
	}
	return units
}

// Shorten cuts text to at most limit units, and marks the cut.
func Shorten(text string, limit int) string {
	if Units(text) <= limit {
		return text
	}
	for at, r := range text {
		if limit -= utf16.RuneLen(r); limit < 1 {
			return text[:at] + "…"
		}
	}
	return text
}

// Silent reports whether a message has nothing to show.
func Silent(message channels.Message) bool {
	return message.File == nil && strings.TrimSpace(message.Text.String()) == ""
}

// Oversized reports whether a message's file is too large to attach.
func Oversized(message channels.Message) bool {
	return message.File != nil && len(message.File.Content) > channels.MaxFileBytes
}

// ButtonsFit reports whether both services would take the buttons.
func ButtonsFit(rows [][]channels.Button) bool {
	seen := map[string]bool{}
	for _, row := range rows {
		for _, button := range row {
			if strings.TrimSpace(button.Label) == "" || Units(button.Label) > 80 ||
				button.Data == "" || len(button.Data) > 64 || seen[button.Data] {
				return false
			}
			seen[button.Data] = true
		}
		if len(row) > 5 {
			return false
		}
	}
	return len(rows) <= 5
}

// SyntaxName returns a block's syntax if it is safe to name in markup.
func SyntaxName(span channels.Span) string {
	if len(span.Syntax) > 20 || strings.ContainsFunc(span.Syntax, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return ""
	}
	return span.Syntax
}

// StripMention removes the bot's mentions, given in lower case, from both ends
// of text, and reports whether one occurs anywhere in it.
func StripMention(text string, mentions ...string) (rest string, mentioned bool) {
	rest = strings.TrimSpace(text)
	for _, mention := range mentions {
		for at := 0; at+len(mention) <= len(rest); at++ {
			end := at + len(mention)
			if rest[at] != mention[0] || !strings.EqualFold(rest[at:end], mention) ||
				mention[0] == '@' && (wordAt(rest, at-1) || wordAt(rest, end)) {
				continue
			}
			mentioned = true
			switch {
			case at == 0:
				rest, at = strings.TrimSpace(strings.TrimLeft(rest[end:], ",:，：")), -1
			case end == len(rest):
				rest = strings.TrimSpace(rest[:at])
			}
		}
	}
	return rest, mentioned
}

func wordAt(text string, at int) bool {
	if at < 0 || at >= len(text) {
		return false
	}
	c := text[at]
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// FileName returns a name for the file that is safe in an upload's header.
func FileName(file *channels.File) string {
	return cmp.Or(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || strings.ContainsRune(`/\"`, r) {
			return '_'
		}
		return r
	}, file.Name), "attachment.txt")
}

// Bytes measures text without building it, so that a huge one is refused quickly.
func Bytes(text channels.Text) int {
	size := 0
	for _, span := range text {
		size += len(span.Text)
	}
	return size
}
