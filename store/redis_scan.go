package store

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// lexRange is a range of the index, in the notation of ZRANGE BYLEX.
type lexRange struct {
	low, high string
	reverse   bool
}

// through returns the part that a scan has covered once it has reached field.
func (l lexRange) through(field string) lexRange {
	if l.reverse {
		l.low = "[" + field
	} else {
		l.high = "[" + field
	}
	return l
}

// walk visits a range in pages, which grow because most scans stop early.
func (b *redisBackend) walk(ctx context.Context, keys []string, writer string, span lexRange, visit func([]cell) bool) error {
	start, stop := span.low, span.high
	if span.reverse {
		start, stop = stop, start
	}
	for limit := firstPage; ; limit = min(4*limit, lastPage) {
		var reply []any
		err := b.client.do(ctx, func(ctx context.Context, primary *redis.Client) (err error) {
			reply, err = b.scanScript.Run(ctx, primary, keys, span.reverse, start, stop, limit, writer, turnMillis).Slice()
			return err
		})
		if err != nil {
			return err
		}
		page := make([]cell, len(reply)/2)
		for i := range page {
			page[i].field = reply[2*i+1].(string)
			if page[i].stored, err = parseStored(reply[2*i+2].(string)); err != nil {
				return err
			}
		}
		if !visit(page) || reply[0] == int64(0) {
			return nil
		}
		start = "(" + page[len(page)-1].field
	}
}

// snapshotSource copies the data and returns the number of keys. The copies
// expire, in case their reader dies.
const snapshotSource = `
if redis.call('COPY', KEYS[1], KEYS[3]) + redis.call('COPY', KEYS[2], KEYS[4]) > 0 then
  redis.call('EXPIRE', KEYS[3], 3600)
  redis.call('EXPIRE', KEYS[4], 3600)
end
return redis.call('HLEN', KEYS[3])`

// dump reads a copy made inside Redis, so that writers need not wait for it.
func (b *redisBackend) dump(ctx context.Context, visit func(table, key string, value []byte) error) error {
	name := b.client.key("backup:" + rand.Text())
	values, index := name+":values", name+":index"
	defer func() {
		// Should this fail, they expire.
		_ = b.client.do(context.WithoutCancel(ctx), func(ctx context.Context, primary *redis.Client) error {
			return primary.Unlink(ctx, values, index).Err()
		})
	}()
	var remaining int
	err := b.client.do(ctx, func(_ context.Context, primary *redis.Client) (err error) {
		// Copying a large store takes longer than a request may.
		patient := primary.WithTimeout(time.Minute)
		remaining, err = patient.Eval(ctx, snapshotSource, []string{b.keys[0], b.keys[1], values, index}).Int()
		return err
	})
	if err != nil {
		return err
	}
	var visitErr error
	err = b.walk(ctx, []string{values, index}, "", lexRange{low: "-", high: "+"}, func(page []cell) bool {
		for _, c := range page {
			remaining--
			table, key, _ := strings.Cut(c.field, "\x00")
			if visitErr = visit(table, key, c.stored.value()); visitErr != nil {
				return false
			}
		}
		return true
	})
	if err = errors.Join(err, visitErr); err == nil && remaining != 0 {
		return errors.New("the copy in Redis was lost while it was being read; try again")
	}
	return err
}
