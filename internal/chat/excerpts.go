package chat

import (
	"strings"

	"elfbot/channels"
)

// excerpts hands out the blocks of one message, and notes whether it cut any.
type excerpts struct {
	// limit is the most characters in a block.
	limit int
	cut   bool
}

// block shows text that is already safe.
func (e *excerpts) block(text, syntax string) channels.Text {
	if text = strings.TrimSuffix(text, "\n"); strings.TrimSpace(text) == "" {
		return nil
	}
	short, cut := shorten(text, e.limit, "\n[…]\n")
	e.cut = e.cut || cut
	return channels.Text{{Style: channels.Block, Text: short, Syntax: syntax}}
}

// ends is block for a text of which only the first and the last few lines are shown.
func (e *excerpts) ends(text, syntax string, first, last int) channels.Text {
	text = strings.TrimSuffix(text, "\n")
	if strings.Count(text, "\n") > first+last {
		head, tail := 0, len(text)
		for range first {
			head += strings.IndexByte(text[head:], '\n') + 1
		}
		for range last {
			tail = strings.LastIndexByte(text[:tail], '\n')
		}
		text, e.cut = text[:head]+"[…]"+text[tail:], true
	}
	return e.block(text, syntax)
}

// fit draws a message with ever shorter excerpts, until the platform takes it.
func fit(platform channels.Platform, draw func(*excerpts) channels.Message) (message channels.Message) {
	for _, limit := range []int{3500, 2400, 1600, 1100, 700, 400, 200, 80} {
		if message = draw(&excerpts{limit: limit}); platform.Fits(message) {
			return message
		}
	}
	// Even the lines around the excerpts are too long: the whole message goes in the file.
	whole := []byte(message.Text.String() + "\n\n")
	if message.File != nil {
		whole = append(whole, message.File.Content...)
	}
	message.File = attachment("message.txt", string(whole))
	for len(message.Text) > 1 && !platform.Fits(message) {
		message.Text = append(message.Text[:max(0, len(message.Text)-2)], channels.Span{Text: " … 📎"})
	}
	return message
}

func attachment(name, content string) *channels.File {
	const gap = "\n\n[… cut here: the text is over the limit of 10 MiB …]\n\n"
	if len(content) > channels.MaxFileBytes {
		half := (channels.MaxFileBytes - len(gap)) / 2
		content = strings.ToValidUTF8(content[:half]+gap+content[len(content)-half:], "")
	}
	return &channels.File{Name: name, Content: []byte(content)}
}
