package replay

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"elfbot/internal/database/proxy"
)

// usage tells whether a value that a client was given turns up in what it wrote later.
// Each number in it is that of the last statement of which the thing is true.
type usage struct {
	words map[string]int
	// opaque statements have values that cannot be searched. uuid and time ones have what may be a UUID or its start, or a time.
	opaque, uuid, time int
	// work is anything but a migration tool's bookkeeping.
	work int
	// repeats counts the statements that have the same text and parameters.
	repeats map[string]int

	word, digits *regexp.Regexp
}

func newUsage(log []proxy.Entry) *usage {
	u := &usage{
		words: map[string]int{}, repeats: map[string]int{},
		word: regexp.MustCompile(`\$?[\pL\pN]+`), digits: regexp.MustCompile(`\d+`),
	}
	types := pgtype.NewMap()
	uuid, time := regexp.MustCompile(`[[:xdigit:]]{8}`), regexp.MustCompile(`\d\d:\d\d:\d\d|\d{10}`)
	for i, entry := range log {
		if entry.Bookkeeping != nil || entry.Needed {
			continue
		}
		u.work = i + 1
		u.repeats[identity(entry)]++
		texts := []string{entry.SQL, entry.Prepare, string(entry.Data)}
		for _, value := range entry.Settings {
			texts = append(texts, value)
		}
		for n, value := range entry.Values {
			text, decoded := entry.Text(types, n)
			texts = append(texts, text)
			if !decoded && value != nil {
				u.opaque = i + 1
			}
		}
		if bytes.HasPrefix(entry.Data, []byte("PGCOPY")) {
			u.opaque = i + 1
		}
		for _, text := range texts {
			u.add(text, i+1)
			if uuid.MatchString(text) {
				u.uuid = i + 1
			}
			if time.MatchString(text) {
				u.time = i + 1
			}
		}
	}
	return u
}

func identity(entry proxy.Entry) string {
	return entry.SQL + "\x00" + string(bytes.Join(entry.Values, []byte{0}))
}

func (u *usage) add(text string, seq int) {
	for _, word := range u.word.FindAllString(strings.ToLower(text), -1) {
		if word[0] == '$' && len(word) <= len("$999") {
			continue // a placeholder
		}
		u.words[strings.TrimPrefix(word, "$")] = seq
		// A key may be part of a name, such as tenant007.
		for _, number := range u.digits.FindAllString(word, -1) {
			u.words[strings.TrimLeft(number, "0")] = seq
		}
	}
}

// mayUse reports whether a value, its words, or a long one of them, is in a statement after seq.
func (u *usage) mayUse(value string, seq int) bool {
	words := u.word.FindAllString(strings.ToLower(value), -1)
	if u.opaque > seq || u.words[strings.Join(words, "")] > seq {
		return true
	}
	all := len(words) > 0
	for _, word := range words {
		const telling = 8 // as long as the first part of a UUID
		if u.words[word] > seq && len(word) >= telling {
			return true
		}
		all = all && u.words[word] > seq
	}
	return all
}

// mayUseNumber reports whether a number from low to high is in a statement after seq.
func (u *usage) mayUseNumber(low, high int64, seq int) bool {
	for word, at := range u.words {
		if number, err := strconv.ParseInt(word, 10, 64); err == nil && at > seq && low <= number && number <= high {
			return true
		}
	}
	return u.opaque > seq
}

func (u *usage) mayUseUUID(seq int) bool { return u.uuid > seq || u.opaque > seq }

func (u *usage) mayUseTime(seq int) bool { return u.time > seq || u.opaque > seq }
