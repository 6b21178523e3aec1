package chat

import (
	"slices"
	"strings"
	"unicode/utf8"

	"elfbot/channels"
	"elfbot/internal/mask"
)

// longestValue is the most characters of one value that a line shows.
const longestValue = 200

func plain(text string) channels.Text { return channels.Text{{Text: text}} }

func code(text string) channels.Text { return channels.Text{{Style: channels.Code, Text: text}} }

func bold(text string) channels.Text { return channels.Text{{Style: channels.Bold, Text: text}} }

func join(pieces ...channels.Text) channels.Text { return slices.Concat(pieces...) }

// separated joins the pieces that are not empty.
func separated(separator string, pieces ...channels.Text) (text channels.Text) {
	for _, piece := range pieces {
		if len(piece) > 0 && len(text) > 0 {
			text = append(text, channels.Span{Text: separator})
		}
		text = append(text, piece...)
	}
	return text
}

// lines puts each piece that is not empty on a line of its own.
func lines(pieces ...channels.Text) (text channels.Text) {
	for _, piece := range pieces {
		if len(piece) > 0 && len(text) > 0 && piece[0].Style != channels.Block && text[len(text)-1].Style != channels.Block {
			text = append(text, channels.Span{Text: "\n"})
		}
		text = append(text, piece...)
	}
	return text
}

// safe is outside text as people may see it: no secret shows, and no character hides.
func safe(text string) string { return mask.Visible(mask.Secrets(text)) }

// tidy makes each value within a line safe, short and unable to start a line of its own.
func tidy(text channels.Text) channels.Text {
	text = slices.Clone(text)
	for i, span := range text {
		if span.Style == channels.Code {
			text[i].Text, _ = shorten(strings.ReplaceAll(safe(span.Text), "\n", "⏎"), longestValue, "…")
		}
	}
	return text
}

// shorten keeps the start and the end of a text that has more than limit characters.
func shorten(text string, limit int, gap string) (short string, cut bool) {
	if len(text) <= limit || utf8.RuneCountInString(text) <= limit {
		return text, false
	}
	head, tail := 0, len(text)
	for range limit * 3 / 4 {
		_, size := utf8.DecodeRuneInString(text[head:])
		head += size
	}
	for range limit / 4 {
		_, size := utf8.DecodeLastRuneInString(text[:tail])
		tail -= size
	}
	return text[:head] + gap + text[tail:], true
}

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

// opening is block for a text of which only the first few lines are shown.
func (e *excerpts) opening(text, syntax string, most int) channels.Text {
	if first := strings.SplitAfterN(text, "\n", most+1); len(first) > most && first[most] != "" {
		text, e.cut = strings.Join(first[:most], "")+"[…]", true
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
