package store

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// draft is the Tx: the writes of one batch, laid over the stored state.
type draft struct {
	base    Reader
	tables  map[string]map[string][]byte // a nil value is a deletion
	signals []string
	size    int

	// These belong to the change that is running.
	undo    []overwritten
	misused error
	then    []func()
}

type overwritten struct {
	table, key string
	value      []byte
	drafted    bool
}

// run applies a change, and takes its writes back if it fails. It returns what
// the change wants done after the commit.
func (d *draft) run(change func(Tx) error) ([]func(), error) {
	d.undo, d.misused, d.then = d.undo[:0], nil, nil
	signals, size := len(d.signals), d.size
	err := guard(change, Tx(d))
	if err = cmp.Or(err, d.misused); err == nil {
		return d.then, nil
	}
	for _, old := range slices.Backward(d.undo) {
		if old.drafted {
			d.tables[old.table][old.key] = old.value
		} else {
			delete(d.tables[old.table], old.key)
		}
	}
	d.signals, d.size = d.signals[:signals], size
	return nil, err
}

func (d *draft) Get(table, key string) ([]byte, error) {
	if value, drafted := d.tables[table][key]; drafted {
		return value, nil
	}
	return d.base.Get(table, key)
}

func (d *draft) Put(table, key string, value []byte) {
	switch {
	case len(value) == 0:
		d.misused = fmt.Errorf("an empty value was put in table %q", table)
	case table == "" || strings.Contains(table, "\x00"):
		d.misused = fmt.Errorf("%q cannot name a table", table)
	case len(table)+len(key) > MaxKey:
		d.misused = fmt.Errorf("a key of %d bytes is too long for table %q; the limit is %d", len(key), table, MaxKey-len(table))
	default:
		d.set(table, key, value)
	}
}

func (d *draft) Delete(table, key string) { d.set(table, key, nil) }

func (d *draft) set(table, key string, value []byte) {
	rows := d.tables[table]
	if rows == nil {
		if d.tables == nil {
			d.tables = map[string]map[string][]byte{}
		}
		rows = map[string][]byte{}
		d.tables[table] = rows
	}
	old, drafted := rows[key]
	d.undo = append(d.undo, overwritten{table, key, old, drafted})
	rows[key] = value
	d.size += len(table) + len(key) + len(value)
}

func (d *draft) Signal(topic string) {
	if !slices.Contains(d.signals, topic) {
		d.signals = append(d.signals, topic)
	}
}

func (d *draft) OnCommit(then func()) { d.then = append(d.then, then) }

// Scan merges the drafted keys into the stored ones.
func (d *draft) Scan(table string, span Span, visit func(key string, value []byte) bool) error {
	rows := d.tables[table]
	var pending []string
	for key, value := range rows {
		if value != nil && span.holds(key) {
			pending = append(pending, key)
		}
	}
	slices.SortFunc(pending, span.compare)

	more := true
	visitPending := func() {
		more = visit(pending[0], rows[pending[0]])
		pending = pending[1:]
	}
	err := d.base.Scan(table, span, func(key string, value []byte) bool {
		for more && len(pending) > 0 && span.compare(pending[0], key) <= 0 {
			visitPending()
		}
		if _, drafted := rows[key]; more && !drafted {
			more = visit(key, value)
		}
		return more
	})
	for err == nil && more && len(pending) > 0 {
		visitPending()
	}
	return err
}

// compare orders keys in the direction of the scan.
func (s Span) compare(a, b string) int {
	if s.Reverse {
		a, b = b, a
	}
	return strings.Compare(a, b)
}

func (s Span) holds(key string) bool {
	return strings.HasPrefix(key, s.Prefix) && (s.After == "" || s.compare(s.After, key) < 0)
}

// bounds returns the span as from <= key < to, with head put before each key.
// head must end in a byte below 0xff.
func (s Span) bounds(head string) (from, to string) {
	from = head + s.Prefix
	end := []byte(from)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	switch {
	case s.After == "":
		return from, string(end)
	case s.Reverse:
		return from, min(string(end), head+s.After)
	default:
		return max(from, head+s.After+"\x00"), string(end)
	}
}
