// Package storetest gives tests real stores: a file, or Redis servers that it
// starts on loopback. Everything is stopped when the test ends.
package storetest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"elfbot/store"
)

// Embedded opens a new embedded store. It works inside a synctest bubble.
func Embedded(t testing.TB) store.Store {
	t.Helper()
	return Open(t, store.DefaultSettings())
}

// Open opens a store, with a data directory of its own.
func Open(t testing.TB, settings store.Settings) store.Store {
	t.Helper()
	opened, err := store.Open(context.Background(), settings, t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatalf("open the store: %v", err)
	}
	t.Cleanup(func() {
		if err := opened.Close(); err != nil {
			t.Errorf("close the store: %v", err)
		}
	})
	return opened
}

// Each runs test on a new embedded store and on a new Redis.
func Each(t *testing.T, test func(*testing.T, store.Store)) {
	t.Helper()
	t.Run("embedded", func(t *testing.T) { test(t, Embedded(t)) })
	t.Run("redis", func(t *testing.T) { test(t, Open(t, Redis(t).Settings())) })
}

// await polls until ready, for long enough on a loaded machine.
func await(t testing.TB, what string, ready func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !ready(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
