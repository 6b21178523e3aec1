package database

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"elfbot/internal/database/proxy"
	"elfbot/store"
)

// readCount is what a stored sandbox knows of its reads.
type readCount struct {
	// Last is the highest ID, and Batches the number of entries in the table of reads.
	Last    int `json:"last"`
	Batches int `json:"batches"`
	Bytes   int `json:"bytes"`
	// Unsaved is set while some may be only in memory. After a crash, it tells that they are lost.
	Unsaved bool `json:"unsaved,omitempty"`
}

// readBuffer holds the reads of all of a sandbox's connections until a write
// commits or a connection ends, so that a read costs no visit to the store.
type readBuffer struct {
	// mu is held while they are saved, so that each read's place in the log is exact.
	mu      sync.Mutex
	count   readCount
	logged  int
	unsaved map[int]proxy.Read
	// full is set once a read has been dropped for lack of room, and until the log grows.
	full bool
}

func newReadBuffer(r record) *readBuffer {
	b := &readBuffer{logged: r.Logged, unsaved: map[int]proxy.Read{}}
	if r.Reads != nil {
		b.count = *r.Reads
	}
	if b.count.Unsaved {
		b.add(&proxy.Read{Lost: "elfbot stopped while a client was connected; redo the work in a new sandbox"})
	}
	return b
}

// add keeps a copy of a read. The caller holds mu.
func (b *readBuffer) add(read *proxy.Read) {
	if read.ID == 0 {
		const overhead = 256
		b.count.Last++
		b.count.Bytes += read.Size() + overhead
		read.ID, read.After = b.count.Last, b.logged
	}
	kept := *read
	kept.Answer, kept.Fetches = read.Answer.Clone(), slices.Clone(read.Fetches)
	b.unsaved[read.ID] = kept
}

func (c connection) Note(read *proxy.Read) error {
	b := c.reads
	b.mu.Lock()
	defer b.mu.Unlock()
	if read.ID == 0 && b.count.Bytes > c.parent.settings.MaxLogBytes {
		if b.full {
			return nil
		}
		b.full = true
		read = &proxy.Read{Lost: "it read more than max_log_bytes holds; do the work in fewer statements, or have an admin raise that"}
	}
	b.add(read)
	const mostUnsaved = 1000
	if b.count.Unsaved && len(b.unsaved) < mostUnsaved {
		return nil
	}
	_, err := c.saveReads(c.leash, true, nil)
	return err
}

// saveReads stores the buffered reads, with whatever else edit changes. more
// says whether others may follow without a visit to the store. The caller holds the buffer's mu.
func (m *Manager) saveReads(l *leash, more bool, edit func(store.Tx, *record) error) (record, error) {
	const patience = 30 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	b := l.reads
	count, batch := b.count, slices.Collect(maps.Values(b.unsaved))
	count.Unsaved = more
	if len(batch) > 0 {
		count.Batches++
	}
	r, err := m.save(ctx, l, func(tx store.Tx, r *record) (err error) {
		if r.Reads != nil {
			r.Reads = &count
			if len(batch) > 0 {
				err = readBatches.Put(tx, store.Key(r.ID, store.Ordinal(int64(count.Batches))), batch)
			}
		}
		if err != nil || edit == nil {
			return err
		}
		return edit(tx, r)
	})
	if err == nil {
		b.count, b.full, b.logged = count, b.full && b.logged == r.Logged, r.Logged
		clear(b.unsaved)
	}
	return r, err
}

// flushReads leaves nothing of a sandbox only in memory.
func (m *Manager) flushReads(l *leash) (record, error) {
	l.reads.mu.Lock()
	defer l.reads.mu.Unlock()
	return m.saveReads(l, false, nil)
}

// withReads adds to an active sandbox's log what its clients have read.
func (m *Manager) withReads(ctx context.Context, w work) (work, error) {
	r, err := m.flushReads(m.leashOf(w.record))
	if err != nil {
		return w, err
	}
	if r.Logged != len(w.log) {
		return w, errors.New("a client is still writing in the sandbox; wait until it has finished")
	}
	batches, err := list(ctx, m.Store, readBatches, store.Key(w.ID))
	latest := map[int]proxy.Read{}
	for _, read := range slices.Concat(batches...) {
		latest[read.ID] = read
	}
	w.record = r
	w.reads = slices.SortedFunc(maps.Values(latest), func(a, b proxy.Read) int { return a.ID - b.ID })
	return w, err
}
