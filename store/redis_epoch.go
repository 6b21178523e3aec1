package store

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// epochReading is the primary's replication id, which holds until the client
// makes another connection.
type epochReading struct {
	id          string
	connections int64
}

// Epoch names the history that the store's data belongs to. It changes with
// every failover and restart of Redis, after which writes may be missing, and
// at a few harmless moments. The embedded store's is always empty.
func Epoch(ctx context.Context, s Store) (string, error) { return epoch(ctx, s, false) }

// KnownEpoch is Epoch as of the last transaction that this process completed,
// or later, save for the harmless changes. It asks Redis only after a new connection.
func KnownEpoch(ctx context.Context, s Store) (string, error) { return epoch(ctx, s, true) }

func epoch(ctx context.Context, s Store, known bool) (string, error) {
	db, _ := s.(*database)
	if db == nil {
		return "", nil
	}
	b, shared := db.backend.(*redisBackend)
	if !shared {
		return "", nil
	}
	last, now := b.epoch.Load(), &epochReading{connections: b.client.connections.Load()}
	if known && last != nil && last.connections == now.connections {
		return last.id, nil
	}
	err := b.client.do(ctx, func(ctx context.Context, primary *redis.Client) error {
		info, err := primary.InfoMap(ctx, "replication").Result()
		if now.id = info["Replication"]["master_replid"]; err != nil && !mayPass(err) {
			return nil // a Redis that refuses INFO has one epoch
		}
		return err
	})
	if err != nil {
		return "", err
	}
	if b.epoch.Store(now); last != nil && last.id != now.id {
		db.wakeAll()
	}
	return now.id, nil
}
