package replyparse

import (
	"slices"
	"strings"

	"elfbot/tool"
)

// maxWordBytes keeps a word, with a code and mentions, within what Parse reads.
const maxWordBytes = 100

// Settings is the [replies] section: words to understand beside the built-in ones.
type Settings struct {
	Yes     []string `toml:"yes"`
	No      []string `toml:"no"`
	Session []string `toml:"session"`
	Always  []string `toml:"always"`
}

// DefaultSettings adds no words.
func DefaultSettings() Settings { return Settings{} }

// Validate refuses a word that could never be typed as an answer, or that
// already means something else.
func (s Settings) Validate() error {
	_, err := New(s)
	return err
}

// New returns a parser of the built-in words and those of settings.
func New(settings Settings) (*Parser, error) {
	p := &Parser{extra: lexicon{}}
	// No comes first, so that the others are checked against its words too.
	for _, list := range []struct {
		kind  Kind
		words []string
	}{{No, settings.No}, {Yes, settings.Yes}, {Session, settings.Session}, {Always, settings.Always}} {
		for _, text := range list.words {
			if err := p.learn(list.kind, text); err != nil {
				return nil, err
			}
		}
	}
	return p, nil
}

func (p *Parser) learn(kind Kind, text string) error {
	spelling := spell(text)
	if spelling == "" || len(text) > maxWordBytes || strings.ContainsAny(spelling, "?¿؟") {
		return tool.BadField(kind.String(), "%q must be a word or phrase of at most %d bytes, and not a question", text, maxWordBytes)
	}
	meanings := []Kind{}
	for _, known := range p.readings(spelling) {
		meanings = append(meanings, known.kind)
	}
	if now := p.Parse(text).Kind; now != None {
		meanings = append(meanings, now)
	}
	if i := slices.IndexFunc(meanings, func(k Kind) bool { return k != kind }); i >= 0 {
		if meanings[i] == None {
			return tool.BadField(kind.String(), "%q means different things to different people; remove it", text)
		}
		return tool.BadField(kind.String(), "%q already reads as %q; remove it", text, meanings[i])
	}
	p.extra.add(kind, false, text)
	if got := p.Parse(text); got.Kind != kind || got.Code != "" || got.For != 0 || got.Reason != "" {
		return tool.BadField(kind.String(), "%q must be the word alone, with no code, duration, mention or closing punctuation", text)
	}
	return nil
}
