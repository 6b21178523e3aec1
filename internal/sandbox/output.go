package sandbox

import (
	"fmt"
	"strings"
)

// output keeps the beginning and the end of a stream: a build's first error
// is in the one, and a test run's summary in the other.
type output struct {
	limit      int
	total      int64
	head, tail []byte
}

func newOutput(limit int) *output { return &output{limit: limit} }

func (o *output) Write(data []byte) (int, error) {
	o.total += int64(len(data))
	room := min(len(data), o.limit-len(o.head))
	o.head, o.tail = append(o.head, data[:room]...), append(o.tail, data[room:]...)
	if len(o.tail) > 2*o.limit {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-o.limit:]...)
	}
	return len(data), nil
}

func (o *output) truncated() bool { return o.total > int64(o.limit) }

// String is never longer than the limit.
func (o *output) String() string {
	if !o.truncated() {
		return string(o.head)
	}
	gap := fmt.Sprintf("\n[elfbot: cut from %d bytes]\n", o.total)
	half := (o.limit - len(gap)) / 2
	if half <= 0 {
		return strings.ToValidUTF8(string(o.head), "")
	}
	all := string(o.head) + string(o.tail)
	return strings.ToValidUTF8(all[:half]+gap+all[len(all)-half:], "")
}
