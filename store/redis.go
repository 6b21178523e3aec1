package store

import (
	"context"
	"crypto/rand"
	_ "embed" // for the Lua scripts
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// turnMillis is how long a writer that has died can hold the others up.
	turnMillis = 1000
	// turnPoll is how often a waiting writer asks, should it miss the call to its turn.
	turnPoll     = 100 * time.Millisecond
	viewAttempts = 3
)

var errContended = errors.New("other writers kept changing what the transaction read")

var (
	//go:embed commit.lua
	commitSource string
	//go:embed scan.lua
	scanSource string
)

// redisBackend keeps all tables in one hash, with a sorted set as its index.
// Transactions are optimistic: they run in this process, on cached or guessed
// values, and one script checks their reads and applies their writes.
type redisBackend struct {
	client *redisClient
	// id tells this opening of the store from every other.
	id    [8]byte
	name  string   // id, in hex
	keys  []string // KEYS of both scripts
	cache *cache
	epoch atomic.Pointer[epochReading]

	commitScript, scanScript *redis.Script

	// Only commit uses these.
	attempts uint64
	replicas replicaCount

	myTurn        chan struct{}
	stopListening func()
	listening     sync.WaitGroup
}

func openRedis(ctx context.Context, settings Settings, local *watchers, log *slog.Logger) (*redisBackend, error) {
	client, err := newRedisClient(settings, log)
	if err != nil {
		return nil, err
	}
	b := &redisBackend{
		client: client, cache: newCache(), myTurn: make(chan struct{}, 1),
		commitScript: redis.NewScript(commitSource), scanScript: redis.NewScript(scanSource),
	}
	_, _ = rand.Read(b.id[:]) // never fails
	b.name = fmt.Sprintf("%x", b.id)
	for _, name := range []string{"values", "index", "turn", "queue", "outcome:" + b.name, "signalled"} {
		b.keys = append(b.keys, client.key(name))
	}
	if err := b.listen(ctx, local); err != nil {
		_ = client.Close()
		return nil, fmt.Errorf("%w; check that it runs, and the address and password in store.redis_url", err)
	}
	return b, nil
}

func (b *redisBackend) view(ctx context.Context, read func(Reader) error) error {
	var earlier *readSet
	for range viewAttempts {
		reads := b.newReadSet(ctx, earlier)
		result := read(reads)
		if reads.failure != nil {
			return reads.failure
		}
		if reads.atomic() {
			return result
		}
		var reply []any
		arguments := reads.appendChecks([]any{"view", "", "", "", "", ""})
		err := b.client.do(ctx, func(ctx context.Context, primary *redis.Client) (err error) {
			reply, err = b.commitScript.Run(ctx, primary, b.keys, arguments...).Slice()
			return err
		})
		if err != nil {
			return err
		}
		if reads.learn(reply) == replyDone {
			return result
		}
		earlier = reads
	}
	return errContended
}

func (b *redisBackend) commit(prepare func(Reader) *draft) error {
	// No one caller's context may end a commit that others share.
	ctx := context.Background()
	giveUp := time.Now().Add(3 * b.client.settings.Timeout.Std())
	var earlier *readSet
	for time.Now().Before(giveUp) {
		reads := b.newReadSet(ctx, earlier)
		reads.writer = b.name
		drafted := prepare(reads)
		if reads.failure != nil {
			return reads.failure
		}
		for {
			status, err := b.attempt(ctx, reads, drafted)
			if err != nil || status == replyDone {
				return err
			}
			if status == replyStale || time.Now().After(giveUp) {
				break
			}
			select {
			case <-b.myTurn:
			case <-time.After(turnPoll):
			}
		}
		earlier = reads
	}
	return errContended
}

func (b *redisBackend) close() error {
	b.stopListening()
	err := b.client.Close()
	b.listening.Wait()
	return err
}
