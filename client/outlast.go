package client

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"syscall"
	"time"
)

// Outlast repeats a request until it is done, across restarts of the daemon,
// for up to two minutes each. A daemon that was never there is reported at once.
func Outlast(ctx context.Context, request func() (done bool, err error)) error {
	const restartPatience, pause = 2 * time.Minute, 200 * time.Millisecond
	var lost time.Time
	for first := true; ; first = false {
		done, err := request()
		refusal, refused := errors.AsType[*Error](err)
		passing := errors.Is(err, ErrUnreachable) || refused && refusal.StatusCode >= http.StatusBadGateway
		absent := errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
		switch {
		case err == nil && done:
			return nil
		case err == nil:
			lost = time.Time{}
		case !passing, first && absent, !lost.IsZero() && time.Since(lost) > restartPatience:
			return err
		case lost.IsZero():
			lost = time.Now()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
