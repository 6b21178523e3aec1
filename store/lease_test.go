package store_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"elfbot/store"
	"elfbot/store/storetest"
)

// node holds a lease through a link to the store that can be cut.
type node struct {
	store.Store
	cut     atomic.Bool
	tenures atomic.Int64
	working atomic.Bool
	fence   atomic.Pointer[store.Fence]
	stop    func()
}

func (n *node) Update(ctx context.Context, change func(store.Tx) error) error {
	if n.cut.Load() {
		time.Sleep(20 * time.Second) // longer than the lease lasts
		return errors.New("no answer")
	}
	return n.Store.Update(ctx, change)
}

func startNode(t *testing.T, s store.Store, holder string, windDown time.Duration) *node {
	ctx, cancel := context.WithCancel(t.Context())
	n := &node{Store: s, stop: cancel}
	var holding sync.WaitGroup
	holding.Go(func() {
		_ = store.Lease{Name: "telegram", Holder: holder}.Hold(ctx, n, func(ctx context.Context, fence store.Fence) error {
			n.tenures.Add(1)
			n.fence.Store(&fence)
			n.working.Store(true)
			defer n.working.Store(false)
			<-ctx.Done()
			time.Sleep(windDown)
			return ctx.Err()
		})
	})
	t.Cleanup(holding.Wait)
	synctest.Wait()
	return n
}

// watch lets time pass, and fails the test if both nodes ever work at once.
func watch(t *testing.T, span time.Duration, a, b *node) {
	t.Helper()
	for end := time.Now().Add(span); time.Now().Before(end); {
		time.Sleep(50 * time.Millisecond)
		synctest.Wait()
		if a.working.Load() && b.working.Load() {
			t.Fatal("both nodes are working")
		}
	}
}

func TestLeasePassesOnWhenItsHolderIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := storetest.Embedded(t)
		a := startNode(t, s, "a", time.Second)
		time.Sleep(10 * time.Millisecond)
		b := startNode(t, s, "b", 0)
		watch(t, 30*time.Second, a, b)
		if !a.working.Load() || a.tenures.Load() != 1 {
			t.Fatal("a healthy holder lost its lease")
		}
		must(t, s.View(t.Context(), a.fence.Load().Check))

		a.cut.Store(true)
		watch(t, 10*time.Second, a, b)
		if !b.working.Load() {
			t.Fatal("nobody took over")
		}
		if err := s.View(t.Context(), a.fence.Load().Check); !errors.Is(err, store.ErrLeaseLost) {
			t.Errorf("the old fence says %v", err)
		}
		a.cut.Store(false)
		watch(t, 30*time.Second, a, b)
		b.stop()
		synctest.Wait()
		if !a.working.Load() || a.tenures.Load() != 2 {
			t.Error("the first holder did not resume at once")
		}
	})
}

func TestLeaseLastsWhileWorkWindsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := storetest.Embedded(t)
		a := startNode(t, s, "a", 15*time.Second)
		b := startNode(t, s, "b", 0)
		a.stop()
		watch(t, 15*time.Second, a, b)
		if !b.working.Load() {
			t.Error("the lease was not released")
		}
	})
}

func TestLeaseReturnsAtOnceToARestartedHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := storetest.Embedded(t)
		old := startNode(t, s, "a", 0)
		restarted := startNode(t, s, "a", 0)
		if !restarted.working.Load() {
			t.Fatal("it had to wait")
		}
		// Should the old process still be alive, the two do not take turns.
		watch(t, 30*time.Second, old, restarted)
		if old.tenures.Load() != 1 || restarted.tenures.Load() != 1 {
			t.Errorf("tenures: %d and %d", old.tenures.Load(), restarted.tenures.Load())
		}
	})
}
