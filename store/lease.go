package store

import (
	"context"
	"crypto/rand"
	"errors"
	"time"
)

// Each side times the lease on its own monotonic clock. The holder stops
// leaseValid after it began its last renewal; another starts only when it has
// watched the record stand still for leaseExpiry.
const (
	leaseRenewal = time.Second
	leaseValid   = 5 * time.Second
	leaseExpiry  = 7 * time.Second
)

const leases Table[leaseRecord] = "leases"

// ErrLeaseLost is what Fence.Check returns to a former holder.
var ErrLeaseLost = errors.New("the lease has passed to another holder")

type leaseRecord struct {
	Holder string `json:"holder"`
	// Token is new for each tenure. A counter could be issued twice after a failover.
	Token string `json:"token"`
	Beat  int64  `json:"beat"`
	// Ailing is the holder's word that its job is not getting done.
	Ailing bool `json:"ailing,omitempty"`
}

// Lease lets one process at a time do a job.
type Lease struct {
	Name string
	// Holder must be the same after a restart, and differ between processes
	// that run at the same time.
	Holder string
	// Ailing, if set, is asked at each renewal whether the job is failing.
	Ailing func() bool
}

// LeaseStatus is what others can see of a lease.
type LeaseStatus struct {
	Held, Ailing bool
	// Beat changes about once a second while the holder lives.
	Beat int64
}

// Status returns the lease as it stands.
func (l Lease) Status(r Reader) (LeaseStatus, error) {
	record, held, err := leases.Get(r, l.Name)
	return LeaseStatus{held, record.Ailing, record.Beat}, err
}

// Fence identifies one tenure of a lease.
type Fence struct{ name, token string }

// Check returns ErrLeaseLost unless the tenure still lasts. A transaction that
// checks it cannot commit after another holder has begun.
func (f Fence) Check(r Reader) error {
	record, found, err := leases.Get(r, f.name)
	if err == nil && (!found || record.Token != f.token) {
		return ErrLeaseLost
	}
	return err
}

// Guard returns a view of s that can be written only while the tenure lasts.
func (f Fence) Guard(s Store) Store { return fenced{s, f} }

type fenced struct {
	Store
	fence Fence
}

func (f fenced) Update(ctx context.Context, change func(Tx) error) error {
	return f.Store.Update(ctx, func(tx Tx) error {
		if err := f.fence.Check(tx); err != nil {
			return err
		}
		return change(tx)
	})
}

// Hold waits for the lease and runs work while it is held. If the lease is lost
// or cannot be renewed, work's context ends, and Hold waits for the lease to run
// work again. Otherwise Hold releases the lease when work returns, and returns
// its error. It returns ctx's error if that ends while it waits.
func (l Lease) Hold(ctx context.Context, s Store, work func(ctx context.Context, fence Fence) error) error {
	changed, stop := s.Watch(l.topic())
	defer stop()
	var fence Fence
	for {
		next := Fence{l.Name, rand.Text()}
		since, err := l.acquire(ctx, s, changed, fence, next)
		if err != nil {
			return err
		}
		fence = next
		if lost, err := l.serve(ctx, s, changed, fence, since, work); !lost {
			return err
		}
	}
}

func (l Lease) topic() string { return "lease/" + l.Name }

// acquire returns the time from which the new tenure counts.
func (l Lease) acquire(ctx context.Context, s Store, changed <-chan struct{}, former, next Fence) (time.Time, error) {
	var watched leaseRecord
	var watchedSince time.Time
	for {
		began := time.Now()
		var current leaseRecord
		var taken bool
		err := s.Update(ctx, func(tx Tx) (err error) {
			var held bool
			if current, held, err = leases.Get(tx, l.Name); err != nil {
				return err
			}
			// Only a fresh start takes over by name: two live processes that share
			// one would otherwise take the lease from each other for ever.
			mine := current.Token == former.token || current.Token == next.token || former.token == "" && current.Holder == l.Holder
			expired := current == watched && began.Sub(watchedSince) >= leaseExpiry
			if taken = !held || mine || expired; !taken {
				return nil
			}
			tx.Signal(l.topic())
			return leases.Put(tx, l.Name, leaseRecord{Holder: l.Holder, Token: next.token, Beat: current.Beat + 1})
		})
		switch {
		case errors.Is(err, ErrClosed):
			return began, err
		case err != nil:
			watched = leaseRecord{} // the holder could not renew either, so it gets its full time again
		case taken && time.Since(began) < leaseValid:
			return began, nil
		case current != watched:
			watched, watchedSince = current, time.Now()
		}
		select {
		case <-ctx.Done():
			return began, ctx.Err()
		case <-changed:
		case <-time.After(leaseRenewal):
		}
	}
}

// serve runs work for one tenure, and reports whether that was cut short.
func (l Lease) serve(ctx context.Context, s Store, changed <-chan struct{}, fence Fence, since time.Time,
	work func(context.Context, Fence) error,
) (lost bool, err error) {
	tenure, end := context.WithCancelCause(ctx)
	defer end(nil)
	lose := func() { end(ErrLeaseLost) }
	expiry := time.AfterFunc(leaseValid-time.Since(since), lose)
	defer expiry.Stop()

	// Renewal outlasts ctx, so that nobody starts while work is winding down.
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopRenewing()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		l.renew(renewing, s, changed, fence, expiry, lose)
	}()
	err = work(tenure, fence)
	lost = ctx.Err() == nil && (tenure.Err() != nil || errors.Is(err, ErrLeaseLost))
	stopRenewing()
	<-stopped
	if !lost {
		// Should this fail, the lease expires.
		_ = s.Update(context.WithoutCancel(ctx), func(tx Tx) error {
			leaseErr := fence.Check(tx)
			leases.Delete(tx, l.Name)
			tx.Signal(l.topic())
			return leaseErr
		})
	}
	return lost, err
}

func (l Lease) renew(ctx context.Context, s Store, changed <-chan struct{}, fence Fence, expiry *time.Timer, lose func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(leaseRenewal):
		}
		began := time.Now()
		err := s.Update(ctx, func(tx Tx) error {
			if err := fence.Check(tx); err != nil {
				return err
			}
			// The beat need only differ from the ones before; nobody reads it as a time.
			return leases.Put(tx, l.Name, leaseRecord{l.Holder, fence.token, began.UnixNano(), l.Ailing != nil && l.Ailing()})
		})
		if errors.Is(err, ErrLeaseLost) {
			lose()
			return
		}
		if err == nil {
			expiry.Reset(leaseValid - time.Since(began))
		}
	}
}
