// Package i18n holds every sentence that elfbot says to people, in each
// language that it speaks.
//
// Sentences live in catalog/AREA.LANGUAGE.toml and take their values as
// {{.A}}, {{.B}} and so on. A value between backticks is shown as code, as
// all text from agents and people must be. A decision's rule has the key
// "rule_NAME" and, for the next step, "hint_NAME"; their {{.A}} is the
// decision's Subject and {{.B}} its Detail.
package i18n

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"github.com/BurntSushi/toml"
	goi18n "github.com/nicksnyder/go-i18n/v2/i18n"
	"golang.org/x/text/language"

	"elfbot/channels"
	"elfbot/tool"
)

//go:embed catalog/*.toml
var catalog embed.FS

// Language is the tag of a language that the bot speaks.
type Language string

// English is also what agents and scripts are told things in.
const English Language = "en"

// Languages lists the languages that the bot speaks.
var Languages = []Language{English, "ko", "zh", "ja"}

// Parse finds the language meant by a tag such as "ko", "zh-CN" or "en_US".
func Parse(tag string) (Language, error) {
	parsed, err := language.Parse(tag)
	base, confidence := parsed.Base()
	if found := Language(base.String()); err == nil && confidence == language.Exact && localizers[found] != nil {
		return found, nil
	}
	return "", fmt.Errorf("%q is not a language that elfbot speaks; use one of %q", tag, Languages)
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Language) UnmarshalText(text []byte) (err error) {
	*l, err = Parse(string(text))
	return err
}

// A language is loaded on first use, so that short-lived commands start fast.
var localizers = func() map[Language]func() *goi18n.Localizer {
	all := map[Language]func() *goi18n.Localizer{}
	for _, l := range Languages {
		all[l] = sync.OnceValue(l.load)
	}
	return all
}()

func (l Language) load() *goi18n.Localizer {
	bundle := goi18n.NewBundle(language.Make(string(l)))
	bundle.RegisterUnmarshalFunc("toml", toml.Unmarshal)
	files, _ := fs.Glob(catalog, "catalog/*."+string(l)+".toml")
	for _, file := range files {
		if _, err := bundle.LoadMessageFileFS(catalog, file); err != nil {
			panic(err) // the catalogue is compiled in, and a test loads all of it
		}
	}
	return goi18n.NewLocalizer(bundle, string(l))
}

// Values go in after a sentence is cut into spans, so that no value can
// change a style. Until then these marks stand for them.
var marks = struct{ A, B, C, D, E string }{"\x000", "\x001", "\x002", "\x003", "\x004"}

type sentenceKey struct {
	language Language
	key      string
	count    int
}

var sentences sync.Map // sentenceKey → string

func (l Language) sentence(key string, count int) string {
	if l == "" {
		l = English
	}
	// The catalogue's languages tell one from many, and no more.
	id := sentenceKey{l, key, count}
	if count != 1 {
		id.count = 2
	}
	if cached, ok := sentences.Load(id); ok {
		return cached.(string)
	}
	text, _ := localizers[l]().Localize(&goi18n.LocalizeConfig{MessageID: key, TemplateData: marks, PluralCount: id.count})
	sentences.Store(id, text)
	return text
}

// Text returns the sentence under key, filled with up to five values.
func (l Language) Text(key string, values ...string) channels.Text {
	return l.Count(key, 0, values...)
}

// Count is Text for a sentence that has a form for one and a form for many.
func (l Language) Count(key string, count int, values ...string) channels.Text {
	sentence := l.sentence(key, count)
	if sentence == "" {
		return channels.Text{{Style: channels.Code, Text: strings.Join(append([]string{key}, values...), " ")}}
	}
	var text channels.Text
	for i, piece := range strings.Split(sentence, "`") {
		span := channels.Span{Text: fill(piece, values)}
		if i%2 == 1 {
			span.Style = channels.Code
		}
		if span.Text != "" {
			text = append(text, span)
		}
	}
	return text
}

func fill(piece string, values []string) string {
	before, after, found := strings.Cut(piece, "\x00")
	if !found {
		return piece
	}
	if index := int(after[0] - '0'); index < len(values) {
		before += values[index]
	}
	return before + fill(after[1:], values)
}

// String is Text without styles.
func (l Language) String(key string, values ...string) string {
	return l.Text(key, values...).String()
}

// Has reports whether the catalogue holds key.
func Has(key string) bool { return English.sentence(key, 0) != "" }

// Reason says why a decision was made.
func (l Language) Reason(d tool.Decision) channels.Text {
	return l.Text("rule_"+d.Rule, d.Subject, d.Detail)
}

// Hint gives the next step after a decision, or nothing if the rule has none.
func (l Language) Hint(d tool.Decision) channels.Text {
	if !Has("hint_" + d.Rule) {
		return nil
	}
	return l.Text("hint_"+d.Rule, d.Subject, d.Detail)
}

// Explain gives a decision's reason and next step in one English line.
func Explain(d tool.Decision) string {
	reason := English.Reason(d).String()
	if hint := English.Hint(d); hint != nil {
		reason += "; " + hint.String()
	}
	return reason
}
