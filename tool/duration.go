package tool

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour
	// maxDays is the first count that does not fit the 15 bits that days are read with.
	maxDays = 1 << 15
)

// Duration is a time.Duration written as people do: "90s", "5m", "2d", "1d12h".
type Duration time.Duration

// ParseDuration reads a Duration that is not negative.
func ParseDuration(text string) (Duration, error) {
	bad := fmt.Errorf(`%q is not a duration; write one like "90s", "5m", "12h" or "2d"`, text)
	rest := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	var total time.Duration
	if count, after, found := strings.Cut(rest, "d"); found {
		days, err := strconv.ParseUint(count, 10, 15)
		if err != nil {
			return 0, bad
		}
		total, rest = time.Duration(days)*day, after
		if rest == "" {
			return Duration(total), nil
		}
	}
	part, err := time.ParseDuration(rest)
	if err != nil || part < 0 || total+part < 0 || total+part >= maxDays*day {
		return 0, bad
	}
	return Duration(total + part), nil
}

// Std returns d as a time.Duration.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String leaves out the units that are zero: "5m", not "5m0s".
func (d Duration) String() string {
	var text string
	rest := d.Std()
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if rest >= unit.size {
			text += strconv.Itoa(int(rest/unit.size)) + unit.name
			rest %= unit.size
		}
	}
	if rest != 0 || text == "" {
		text += rest.String()
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDuration(string(text))
	return err
}
