package api

import (
	"context"
	"errors"
	"net/http"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"

	"elfbot/client"
)

// Outlast makes a client's request, which must be safe to repeat, and repeats
// it while the daemon restarts. A daemon that was never there is reported at once.
func Outlast(ctx context.Context, request func() error) error {
	const restartPatience = 2 * time.Minute
	var lost time.Time
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := request()
		refusal, refused := errors.AsType[*client.Error](err)
		passing := errors.Is(err, client.ErrUnreachable) || refused && refusal.StatusCode >= http.StatusBadGateway
		if lost.IsZero() {
			lost = time.Now()
			passing = passing && !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, syscall.ENOENT) && !errors.Is(err, syscall.EPERM)
		}
		if err != nil && (!passing || time.Since(lost) > restartPatience) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(200*time.Millisecond)), backoff.WithMaxElapsedTime(0))
	return err
}
