// Package replyparse reads a chat message as an answer to a prompt, in any of
// its languages at once. The whole message must be the answer, and whatever is
// in doubt is no answer.
package replyparse

import (
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// Kind is what an answer says.
type Kind uint8

// The kinds of answer. None is a message that is not one.
const (
	None Kind = iota
	Yes
	No
	Session
	Always
)

func (k Kind) String() string { return [...]string{"none", "yes", "no", "session", "always"}[k] }

// Answer is a message, understood. The zero value is no answer.
type Answer struct {
	Kind Kind
	// Reason is what followed a No, as it was typed.
	Reason string
	// For limits an Always; zero is no limit.
	For time.Duration
	// Code names the prompt, in lower case; empty if none was given.
	Code string
	// Casual marks what may be everyday talk, and so never counts bare in a
	// group: a word such as "ok", a No with more words after it ("no idea"), or
	// a message with a mention, which may be meant for someone else.
	Casual bool
}

// Parser reads answers. It is safe for concurrent use.
type Parser struct{ extra lexicon }

// maxAnswerBytes is how much of a message is looked at. Only the reason of a
// No can run past it.
const maxAnswerBytes = 512

const (
	mention = `(?:<@[!&]?\d+>|@[a-z0-9_]+(?:\.[a-z0-9_]+)*)`
	// closers may end an answer. A question mark is not one of them.
	closers = " .!~〜。、,،।"
)

var (
	opening = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:[ ¡]|` + mention + `[,:、]?)*`) })
	// The first group tells a mention from the host of an e-mail address.
	closing = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:([^a-z0-9_])` + mention + `|<@[!&]?\d+>)(?:[` + closers + `]|` + mention + `)*$`)
	})
)

// Parse reads text as an answer.
func (p *Parser) Parse(text string) Answer {
	text = strings.TrimSpace(text)
	whole := len(text) <= maxAnswerBytes
	folded, origin := fold(text[:min(len(text), maxAnswerBytes)])
	start, end := len(opening().FindString(folded)), len(folded)
	if at := closing().FindStringSubmatchIndex(folded[start:]); at != nil && whole {
		end = start + max(at[0], at[3])
		text = text[:origin[end]]
	}
	answer, known := Answer{}, false
	if whole {
		answer, known = p.wholeAnswer(folded[start:end])
	}
	if !known {
		var reasonAt int
		answer, reasonAt = p.refusal(folded[start:end])
		if answer.Kind == No {
			answer.Reason = strings.TrimSpace(text[origin[start+reasonAt]:])
			answer.Casual = true
		}
	}
	if answer.Kind == None {
		return Answer{}
	}
	answer.Casual = answer.Casual || end < len(folded) || strings.Contains(folded[:start], "@")
	return answer
}

// wholeAnswer reads a word with perhaps a code and a duration. An unclear word
// is known, and of kind None.
func (p *Parser) wholeAnswer(text string) (answer Answer, known bool) {
	// Trailing dots hesitate, which is good enough only for a No.
	hesitant := strings.Contains(text, "..") || strings.Contains(text, "。。")
	text, code := cutCode(text)
	text = once(phrase(strings.TrimRight(text, closers)))
	answer, known = p.lookup(text)
	if number := strings.IndexAny(text, digits); !known && number > 0 {
		head, _ := p.lookup(withoutLeadIn(strings.TrimSpace(text[:number])))
		if limit, ok := parseDuration(text[number:]); ok && head.Kind == Always {
			answer, known = Answer{Kind: Always, For: limit}, true
		}
	}
	if hesitant && answer.Kind != No {
		return Answer{}, known
	}
	answer.Code = code
	return answer, known
}

// once makes 👍 of 👍👍👍.
func once(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if first >= 0x1f300 && strings.Trim(text, text[:size]+" ") == "" {
		return text[:size]
	}
	return text
}

// refusal reads the longest No at the start of text, with a code on either
// side of it, and returns where the reason starts.
func (p *Parser) refusal(text string) (answer Answer, reasonAt int) {
	code, start := codeAt(text, 0)
	for at, char := range text {
		if at <= start || !separates(char) {
			continue
		}
		head, known := p.lookup(phrase(strings.TrimRight(text[start:at], closers)))
		if known && (head.Kind == No || head.Kind == None) {
			answer, reasonAt = head, at
		}
	}
	reasonAt = skipSeparators(text, reasonAt)
	if code == "" {
		code, reasonAt = codeAt(text, reasonAt)
		reasonAt = skipSeparators(text, reasonAt)
	}
	answer.Code = code
	return answer, reasonAt
}

// skipSeparators also skips a dash or a full stop that stands alone, and so
// leaves those of "--force" and "./build".
func skipSeparators(text string, at int) int {
	rest := strings.TrimLeftFunc(text[at:], separates)
	for _, mark := range []string{"- ", "– ", "— ", ". ", "! "} {
		rest = strings.TrimPrefix(rest, mark)
	}
	return len(text) - len(rest)
}

func (p *Parser) readings(typed string) []word {
	return append(builtin().words.readings(typed), p.extra.readings(typed)...)
}

// lookup gives a phrase that can be read in two ways the kind None.
func (p *Parser) lookup(typed string) (answer Answer, known bool) {
	readings := p.readings(typed)
	for _, reading := range readings {
		if reading.kind != readings[0].kind {
			return Answer{}, true
		}
		answer.Kind, answer.Casual = reading.kind, answer.Casual || reading.casual
	}
	return answer, len(readings) > 0
}
