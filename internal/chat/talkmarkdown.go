package chat

import (
	"strings"

	"elfbot/channels"
)

// spansOf reads the part of Markdown that spans can show: fenced and inline
// code, bold text and headings. The rest, links included, stays as it was typed.
func spansOf(markdown string) (text channels.Text) {
	var open *fence
	for line := range strings.Lines(markdown) {
		found, isFence := fenceOf(line)
		switch {
		case open != nil && isFence && found.syntax == "" && strings.HasPrefix(found.marks, open.marks):
			text, open = open.appendTo(text), nil
		case open != nil:
			open.body.WriteString(strings.TrimPrefix(line, open.indent))
		case isFence:
			open = found
		default:
			text = append(text, lineSpans(line)...)
		}
	}
	if open != nil {
		text = open.appendTo(text)
	}
	return text
}

// fence is a fenced block that is being read.
type fence struct {
	indent, marks, syntax string
	body                  strings.Builder
}

func fenceOf(line string) (*fence, bool) {
	bare := strings.TrimLeft(line, " \t")
	if !strings.HasPrefix(bare, "```") && !strings.HasPrefix(bare, "~~~") {
		return nil, false
	}
	info := strings.TrimLeft(bare, bare[:1])
	found := &fence{indent: line[:len(line)-len(bare)], marks: bare[:len(bare)-len(info)], syntax: strings.TrimSpace(info)}
	return found, !strings.Contains(info, "`")
}

func (f *fence) appendTo(text channels.Text) channels.Text {
	body := strings.TrimSuffix(f.body.String(), "\n")
	if strings.TrimSpace(body) == "" {
		return text
	}
	syntax, _, _ := strings.Cut(strings.ToLower(f.syntax), " ")
	return append(text, channels.Span{Style: channels.Block, Text: body, Syntax: syntax})
}

func lineSpans(line string) (text channels.Text) {
	style := channels.Plain
	if title := strings.TrimLeft(line, "#"); title != line && strings.HasPrefix(title, " ") {
		line, style = title[1:], channels.Bold
	}
	// Code binds tighter than bold, and may stand inside it.
	pieces := cutCode(line)
	marks := 0
	for _, piece := range pieces {
		if piece.Style == channels.Plain {
			marks += strings.Count(piece.Text, "**")
		}
	}
	paired, inBold := marks%2 == 0 && !strings.Contains(line, "**/") && !strings.Contains(line, " ** "), false
	for _, piece := range pieces {
		if piece.Style == channels.Code {
			text = append(text, piece)
			continue
		}
		words := []string{piece.Text}
		if paired {
			words = strings.Split(piece.Text, "**")
		}
		for i, word := range words {
			span := channels.Span{Style: style, Text: word}
			if inBold = inBold != (i > 0); inBold {
				span.Style = channels.Bold
			}
			if word != "" {
				text = append(text, span)
			}
		}
	}
	return text
}

// cutCode parts a line into plain text and code between equal runs of backticks.
func cutCode(line string) (text channels.Text) {
	for {
		start := strings.IndexByte(line, '`')
		if start < 0 {
			return append(text, channels.Span{Text: line})
		}
		rest := strings.TrimLeft(line[start:], "`")
		ticks := line[start : len(line)-len(rest)]
		inside, after, closed := strings.Cut(rest, ticks)
		if !closed {
			return append(text, channels.Span{Text: line})
		}
		text, line = append(text, channels.Span{Text: line[:start]}, channels.Span{Style: channels.Code, Text: inside}), after
	}
}
