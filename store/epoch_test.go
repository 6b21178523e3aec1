package store_test

import (
	"errors"
	"testing"

	"elfbot/store"
	"elfbot/store/storetest"
)

func TestOnCommitRunsOnceForAChangeThatIsKept(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		const writers = 8
		ran, refused := make([]int, writers), errors.New("refused")
		parallel(t, writers, func(i int) error {
			err := s.Update(t.Context(), func(tx store.Tx) error {
				tx.OnCommit(func() { ran[i]++ })
				if i%2 == 0 {
					return refused
				}
				return add(tx, "n", 1)
			})
			if ran[i] != i%2 || errors.Is(err, refused) != (i%2 == 0) {
				t.Errorf("change %d gave %v, and its hook ran %d times", i, err, ran[i])
			}
			return nil
		})
	})
}

func TestAFailoverChangesTheEpochAndAReconnectionDoesNot(t *testing.T) {
	t.Parallel()
	server := storetest.Redis(t)
	past, proxy := server.Snapshot(), storetest.NewProxy(t, server.Addr)
	settings := server.Settings()
	settings.RedisURL = proxy.URL
	s := storetest.Open(t, settings)
	epochAfter := func(fault func()) string {
		fault()
		must(t, increment(s, "n"))
		epoch, err := store.KnownEpoch(t.Context(), s)
		must(t, err)
		return epoch
	}
	first := epochAfter(func() {})
	if again := epochAfter(proxy.Disconnect); first == "" || again != first {
		t.Errorf("the epoch was %q, and is %q after a reconnection", first, again)
	}
	if epochAfter(func() { proxy.Redirect(past.Addr) }) == first {
		t.Error("the epoch is the same after a failover")
	}
}
