package chat

import (
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"elfbot/channels"
)

// split cuts a text into pieces that each fit. A line or a code block that
// fits a message of its own is kept whole; a longer block goes on as a block.
func split(text channels.Text, fits func(channels.Text) bool) (pieces []channels.Text) {
	for len(text) > 0 {
		var piece channels.Text
		piece, text = takePiece(text, fits)
		if last := len(piece) - 1; piece[last].Style != channels.Block {
			piece[last].Text = strings.TrimRight(piece[last].Text, "\n")
		}
		if strings.TrimSpace(piece.String()) != "" {
			pieces = append(pieces, piece)
		}
	}
	return pieces
}

// takePiece cuts the longest start that fits from a text, and at least one character.
func takePiece(text channels.Text, fits func(channels.Text) bool) (piece, rest channels.Text) {
	whole := sort.Search(len(text), func(i int) bool { return !fits(text[:i+1]) })
	if whole == len(text) {
		return slices.Clone(text), nil
	}
	lineStart := whole
	for lineStart > 0 && !endsLine(text, lineStart-1) {
		lineStart--
	}
	lineEnd := whole
	for !endsLine(text, lineEnd) {
		lineEnd++
	}
	if lineStart > 0 && fits(text[lineStart:lineEnd+1]) {
		return slices.Clone(text[:lineStart]), text[lineStart:]
	}
	span := text[whole]
	with := func(part string) channels.Text {
		return channels.Text{{Style: span.Style, Text: part, Syntax: span.Syntax}}
	}
	runeStart := func(at int) int {
		for at > 0 && at < len(span.Text) && !utf8.RuneStart(span.Text[at]) {
			at--
		}
		return at
	}
	room := sort.Search(len(span.Text), func(i int) bool { return !fits(join(text[:whole], with(span.Text[:runeStart(i+1)]))) })
	cut := breakPoint(span.Text[:runeStart(room)], span.Style, whole > 0)
	switch {
	case cut == 0 && whole > 0:
		return slices.Clone(text[:whole]), text[whole:]
	case cut == 0:
		_, cut = utf8.DecodeRuneInString(span.Text)
	}
	return join(text[:whole], with(span.Text[:cut])), join(with(span.Text[cut:]), text[whole+1:])
}

func endsLine(text channels.Text, i int) bool {
	return i == len(text)-1 || text[i].Style == channels.Block || text[i+1].Style == channels.Block || strings.HasSuffix(text[i].Text, "\n")
}

// breakPoint is where to cut the part of a span that fits: after a line, or in
// prose a word. With neither, it is 0 if the span can start the next message.
func breakPoint(part string, style channels.Style, canWait bool) int {
	if end := strings.LastIndexByte(part, '\n'); end >= 0 {
		return end + 1
	}
	if end := strings.LastIndexByte(part, ' '); end >= 0 && style != channels.Block && style != channels.Code {
		return end + 1
	}
	if canWait {
		return 0
	}
	return len(part)
}
