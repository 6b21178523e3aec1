package store

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// What commit.lua answers first.
const (
	replyDone = iota
	replyStale
	replyWait
)

// attempt offers a draft to Redis once, under a number of its own.
func (b *redisBackend) attempt(ctx context.Context, reads *readSet, drafted *draft) (status int64, err error) {
	b.attempts++
	var mark stamp
	copy(mark[:], b.id[:])
	binary.BigEndian.PutUint64(mark[len(b.id):], b.attempts)

	role, topics := "read", []byte(nil)
	writes := drafted.size > 0 || len(drafted.signals) > 0
	if writes {
		role = "write"
	}
	if len(drafted.signals) > 0 {
		topics = encodeTopics(drafted.signals)
	}
	arguments := reads.appendChecks([]any{role, b.name, b.attempts, turnMillis, b.channel(), topics})
	arguments, written := appendWrites(arguments, reads, drafted, mark)

	var reply []any
	if writes {
		reply, err = b.write(ctx, arguments)
	} else {
		err = b.client.do(ctx, func(ctx context.Context, primary *redis.Client) (err error) {
			reply, err = b.commitScript.Run(ctx, primary, b.keys, arguments...).Slice()
			return err
		})
	}
	if err != nil {
		return 0, err
	}
	if status = reads.learn(reply); status == replyDone {
		b.cache.put(written...)
	}
	return status, nil
}

// appendWrites adds the lists for HSET, ZADD and the deletions.
func appendWrites(arguments []any, reads *readSet, drafted *draft, mark stamp) ([]any, []cell) {
	var count int
	for _, rows := range drafted.tables {
		count += len(rows)
	}
	written, puts, additions := make([]cell, 0, count), make([]any, 0, 2*count), make([]any, 0, 2*count)
	var deletions []any
	for table, rows := range drafted.tables {
		for key, value := range rows {
			c := cell{field: fieldName(table, key)}
			field := any(c.field)
			if value == nil {
				deletions = append(deletions, field)
			} else {
				c.stored = append(append(make(stored, 0, len(mark)+len(value)), mark[:]...), value...)
				puts = append(puts, field, []byte(c.stored))
				if reads.seen[c.field] == nil { // else it is checked to exist, and so is indexed
					additions = append(additions, "0", field)
				}
			}
			written = append(written, c)
		}
	}
	arguments = slices.Grow(arguments, len(puts)+len(additions)+len(deletions)+3)
	for _, list := range [][]any{puts, additions, deletions} {
		arguments = append(append(arguments, len(list)), list...)
	}
	return arguments, written
}

// write sends an attempt until it has an answer that enough replicas hold.
// Sending again is safe: the script replays the outcome of a known attempt.
func (b *redisBackend) write(ctx context.Context, arguments []any) (reply []any, err error) {
	var mayHaveRun bool
	err = b.client.do(ctx, func(ctx context.Context, primary *redis.Client) (err error) {
		defer func() {
			if err != nil {
				b.replicas = replicaCount{} // the primary may be another one by now
			}
		}()
		needed, err := b.replicas.needed(ctx, primary, b.client.settings.WaitReplicas)
		if err != nil {
			return err
		}
		// One pipeline, because WAIT covers only the writes of its own connection.
		pipeline := primary.Pipeline()
		script := b.commitScript.EvalSha(ctx, pipeline, b.keys, arguments...)
		var wait *redis.Cmd
		if needed > 0 {
			wait = pipeline.Do(ctx, "WAIT", needed, b.client.settings.Timeout.Std().Milliseconds()/5)
		}
		_, pipelineErr := pipeline.Exec(ctx)
		if reply, err = script.Slice(); err != nil {
			mayHaveRun = mayHaveRun || !surelyNotRun(err)
			if redis.HasErrorPrefix(err, "NOSCRIPT") {
				return errors.Join(b.commitScript.Load(ctx, primary).Err(), err)
			}
			return err
		}
		if mayHaveRun = reply[0] == int64(replyDone); !mayHaveRun || wait == nil {
			return nil
		}
		if holding, _ := wait.Int(); pipelineErr == nil && holding < needed {
			return fmt.Errorf("%d of the %d replicas needed confirmed the write", holding, needed)
		}
		return pipelineErr
	})
	if err != nil && mayHaveRun {
		err = fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	return reply, err
}

func surelyNotRun(err error) bool {
	var refusal redis.Error
	var network *net.OpError
	return errors.As(err, &refusal) || errors.As(err, &network) && network.Op == "dial"
}

// replicaCount remembers for a second whether the primary has a replica.
type replicaCount struct {
	online  bool
	checked time.Time
}

func (r *replicaCount) needed(ctx context.Context, primary *redis.Client, configured int) (int, error) {
	if configured > 0 {
		return configured, nil
	}
	if time.Since(r.checked) > time.Second {
		info, err := primary.Info(ctx, "replication").Result()
		if redis.IsPermissionError(err) {
			return 0, fmt.Errorf("%w; allow elfbot's Redis user the INFO command, which tells whether a write must wait for a replica", err)
		} else if err != nil {
			return 0, err
		}
		*r = replicaCount{strings.Contains(info, "state=online"), time.Now()}
	}
	if r.online {
		return 1, nil
	}
	return 0, nil
}

// encodeTopics goes through bytes, since JSON would mend a string that is not UTF-8.
func encodeTopics(topics []string) []byte {
	raw := make([][]byte, len(topics))
	for i, topic := range topics {
		raw[i] = []byte(topic)
	}
	encoded, _ := json.Marshal(raw) // bytes always encode
	return encoded
}
