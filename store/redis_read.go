package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

const (
	// maxGuesses ends a search that would go on for as long as keys seem absent.
	maxGuesses = 4 * batchChanges
	firstPage  = 32
	lastPage   = 2048
)

// stamp names the commit that wrote a value. It holds the writer's random id,
// so unlike a version number it is not issued again after a failover.
type stamp [16]byte

const absentStamp = "----------------"

// stored is a stamp followed by a value, or nil for an absent key.
type stored []byte

func parseStored(raw string) (stored, error) {
	switch {
	case raw == "":
		return nil, nil
	case len(raw) <= len(stamp{}):
		return nil, fmt.Errorf("a value of %d bytes in Redis was not written by elfbot", len(raw))
	}
	return stored(raw), nil
}

func (s stored) value() []byte {
	if s == nil {
		return nil
	}
	return s[len(stamp{}):]
}

func (s stored) stamp() string {
	if s == nil {
		return absentStamp
	}
	return string(s[:len(stamp{})])
}

// cell is one field of the hash.
type cell struct {
	field  string
	stored stored
}

func fieldName(table, key string) string { return table + "\x00" + key }

// readSet is the Reader of one run of a transaction. It notes all that it
// hands out, for commit.lua to check.
type readSet struct {
	ctx     context.Context
	backend *redisBackend
	// writer is set in a commit, whose scans keep its turn alive.
	writer string
	// confirmed is what Redis held at the instant when the run before was checked.
	confirmed map[string]stored

	seen   map[string]stored
	fields []string // the keys of seen, in the order sent
	ranges []any    // lowest, highest and count, for each scan
	// Where the values came from.
	fetches, guesses int
	cached, reused   bool
	failure          error
}

func (b *redisBackend) newReadSet(ctx context.Context, earlier *readSet) *readSet {
	r := &readSet{ctx: ctx, backend: b, seen: map[string]stored{}}
	if earlier != nil {
		r.confirmed = earlier.seen
	}
	return r
}

// atomic reports whether all reads came from one reply, and so need no check.
func (r *readSet) atomic() bool {
	return !r.cached && r.guesses == 0 && (r.fetches == 0 || r.fetches == 1 && !r.reused)
}

// Get guesses, in a first run, that a key which is not cached is absent: most
// such keys are new, and a wrong guess costs only another run.
func (r *readSet) Get(table, key string) ([]byte, error) {
	field := fieldName(table, key)
	value, found := r.seen[field]
	if found {
		return value.value(), nil
	}
	if value, found = r.confirmed[field]; found {
		r.reused = true
	} else if r.confirmed != nil || r.guesses >= maxGuesses {
		if value, r.failure = r.fetch(field); r.failure != nil {
			return nil, r.failure
		}
	} else if value = r.backend.cache.get(field); value != nil {
		r.cached = true
	} else {
		r.guesses++
	}
	r.note(cell{field, value})
	return value.value(), nil
}

func (r *readSet) fetch(field string) (value stored, err error) {
	if r.failure != nil {
		return nil, r.failure
	}
	r.fetches++
	var raw string
	err = r.backend.client.do(r.ctx, func(ctx context.Context, primary *redis.Client) (err error) {
		if raw, err = primary.HGet(ctx, r.backend.keys[0], field).Result(); errors.Is(err, redis.Nil) {
			return nil
		}
		return err
	})
	if err == nil {
		value, err = parseStored(raw)
		r.backend.cache.put(cell{field, value})
	}
	return value, err
}

func (r *readSet) note(c cell) {
	before, found := r.seen[c.field]
	switch {
	case !found:
		r.seen[c.field] = c.stored
		r.fields = append(r.fields, c.field)
	case before.stamp() != c.stored.stamp():
		// The run has seen two states of one key, so no check may pass.
		r.ranges = append(r.ranges, "+", "-", -1)
	}
}

func (r *readSet) Scan(table string, span Span, visit func(key string, value []byte) bool) error {
	if r.failure != nil {
		return r.failure
	}
	head := fieldName(table, "")
	from, to := span.bounds(head)
	if from >= to {
		return nil
	}
	whole := lexRange{"[" + from, "(" + to, span.Reverse}
	covered, count := whole, 0
	// Deferred, so that a panic in visit is checked like any other result.
	defer func() { r.ranges = append(r.ranges, covered.low, covered.high, count) }()
	err := r.backend.walk(r.ctx, r.backend.keys, r.writer, whole, func(page []cell) bool {
		r.fetches++
		for _, c := range page {
			r.note(c)
			count++
			covered = whole.through(c.field)
			if !visit(c.field[len(head):], c.stored.value()) {
				return false
			}
		}
		covered = whole
		return true
	})
	if err != nil {
		r.failure = err
	}
	return r.failure
}

// appendChecks adds the reads, their stamps and the scanned ranges.
func (r *readSet) appendChecks(arguments []any) []any {
	arguments = append(arguments, len(r.fields))
	stamps := make([]byte, 0, len(r.fields)*len(stamp{}))
	for _, field := range r.fields {
		arguments = append(arguments, field)
		stamps = append(stamps, r.seen[field].stamp()...)
	}
	return append(append(arguments, stamps, len(r.ranges)), r.ranges...)
}

// learn takes in the values that the check found changed, and returns its status.
func (r *readSet) learn(reply []any) int64 {
	for i := 1; i < len(reply); i += 2 {
		field := r.fields[reply[i].(int64)]
		value, err := parseStored(reply[i+1].(string))
		r.seen[field] = value
		if err != nil {
			delete(r.seen, field) // the next run fetches it, and fails
		}
		r.backend.cache.put(cell{field, value})
	}
	return reply[0].(int64)
}
