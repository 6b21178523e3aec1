package store

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
)

// A commit takes no further change once it is this large.
const (
	batchChanges = 512
	batchBytes   = 4 << 20
)

var errAbandoned = errors.New("a change ended the goroutine that was committing")

// request is one Update on its way.
type request struct {
	change func(Tx) error
	then   []func()
	err    error
	done   chan struct{}
}

// Update is a group commit that never waits for company: a caller that finds
// the store idle commits by itself, and those who arrive meanwhile share the
// next commit.
func (db *database) Update(ctx context.Context, change func(Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	mine := &request{change: change, done: make(chan struct{})}
	if err := db.submit(ctx, mine); err != nil {
		return err
	}
	for _, then := range mine.then {
		then()
	}
	return nil
}

func (db *database) submit(ctx context.Context, mine *request) error {
	db.mu.Lock()
	switch {
	case db.closed:
		db.mu.Unlock()
		return ErrClosed
	case !db.committing:
		db.committing = true
		db.mu.Unlock()
		defer db.handOver()
		db.commitAll([]*request{mine})
		return mine.err
	}
	db.waiting = append(db.waiting, mine)
	db.mu.Unlock()

	select {
	case <-mine.done:
	case <-ctx.Done():
		if db.withdraw(mine) {
			return ctx.Err()
		}
		<-mine.done
	}
	return mine.err
}

// withdraw takes back a request unless a commit has picked it up.
func (db *database) withdraw(r *request) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	index := slices.Index(db.waiting, r)
	if index >= 0 {
		db.waiting = slices.Delete(db.waiting, index, index+1)
	}
	return index >= 0
}

// next returns the waiting requests. If there are none, the store is idle again.
func (db *database) next() []*request {
	db.mu.Lock()
	defer db.mu.Unlock()
	batch := db.waiting
	db.waiting = nil
	if len(batch) == 0 {
		db.committing = false
		if db.closed {
			close(db.drained)
		}
	}
	return batch
}

// handOver leaves the waiting requests to a goroutine, so that no caller is
// kept by the work of others.
func (db *database) handOver() {
	batch := db.next()
	if len(batch) == 0 {
		return
	}
	go func() {
		defer func() {
			if len(batch) > 0 { // runtime.Goexit, as from t.Fatal in a change
				db.handOver()
			}
		}()
		for ; len(batch) > 0; batch = db.next() {
			db.commitAll(batch)
		}
	}()
}

// commitAll answers every request. Once the backend fails, the rest fail with
// it rather than each wait out a timeout.
func (db *database) commitAll(requests []*request) {
	failure := errAbandoned
	defer func() { answer(requests, failure) }()
	for len(requests) > 0 {
		var count int
		var drafted *draft
		err := db.backend.commit(func(base Reader) *draft {
			drafted = &draft{base: base}
			for count = 0; count < min(len(requests), batchChanges) && drafted.size < batchBytes; count++ {
				requests[count].then, requests[count].err = drafted.run(requests[count].change)
			}
			return drafted
		})
		if err == nil {
			db.wake(drafted.signals...)
		}
		answer(requests[:count], err)
		requests = requests[count:]
		if err != nil {
			failure = err
			if errors.Is(err, ErrUncertain) {
				failure = errors.New("the store stopped answering") // these were never sent
			}
			return
		}
	}
}

// answer releases the callers. A failed commit overrides what each change
// returned, since that may rest on reads that were never confirmed.
func answer(requests []*request, failure error) {
	for _, r := range requests {
		if failure != nil {
			r.err = failure
		}
		close(r.done)
	}
}

// guard turns a panic in a transaction's function into an error.
func guard[T any](function func(T) error, argument T) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a transaction panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	return function(argument)
}
