package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"elfbot/tool"
)

// metaTable is the store's own. It is not part of a backup.
const metaTable Table[int] = "_store"

const (
	formatKey    = "format"
	importingKey = "importing"
	format       = 1
)

// backend is what differs between bbolt and Redis.
type backend interface {
	view(ctx context.Context, read func(Reader) error) error
	// commit makes the writes that prepare drafts durable, provided that what it
	// read still holds. Calls never overlap; prepare may run more than once.
	commit(prepare func(base Reader) *draft) error
	// dump visits one consistent state, ordered by table and key.
	dump(ctx context.Context, visit func(table, key string, value []byte) error) error
	close() error
}

// database is the Store: a group commit and a set of watchers over a backend.
type database struct {
	watchers
	backend backend

	mu         sync.Mutex
	waiting    []*request
	committing bool
	closed     bool
	drained    chan struct{} // closed when the commits that Close found have ended
}

// Open opens Redis if settings name one, or else a file in dataDir.
func Open(ctx context.Context, settings Settings, dataDir string, log *slog.Logger) (Store, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	db := &database{}
	var err error
	switch {
	case settings.RedisURL != "":
		db.backend, err = openRedis(ctx, settings.withDefaults(), &db.watchers, log)
	case settings.Shared():
		err = tool.BadField("redis_url_env", "names a variable that is empty; set it to the Redis URL")
	default:
		db.backend, err = openBolt(dataDir)
	}
	if err != nil {
		return nil, err
	}
	if err := db.Update(ctx, checkFormat); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func checkFormat(tx Tx) error {
	stored, found, err := metaTable.Get(tx, formatKey)
	switch {
	case err != nil:
		return err
	case !found:
		return metaTable.Put(tx, formatKey, format)
	case stored > format:
		return fmt.Errorf("the store has format %d, and this elfbot reads up to %d; upgrade elfbot", stored, format)
	}
	_, importing, err := metaTable.Get(tx, importingKey)
	if importing {
		return errors.New("the store holds an unfinished import; wait for it, or if it was cut off, delete the store and import again")
	}
	return err
}

func (db *database) View(ctx context.Context, read func(Reader) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := db.backend.view(ctx, func(r Reader) error { return guard(read, r) })
	if errors.Is(err, errContended) {
		// As a change it holds the writers off, so it cannot lose again.
		return db.Update(ctx, func(tx Tx) error { return read(tx) })
	}
	return err
}

// Close finishes the updates that it has accepted.
func (db *database) Close() error {
	db.mu.Lock()
	if db.closed {
		db.mu.Unlock()
		return nil
	}
	db.closed, db.drained = true, make(chan struct{})
	busy := db.committing
	db.mu.Unlock()
	if busy {
		<-db.drained
	}
	return db.backend.close()
}
