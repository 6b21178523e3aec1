package client

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// longPoll stays under the idle limit of common proxies.
	longPoll = 50 * time.Second
	// restartPatience is how long Dispatch and Await wait for a daemon that has gone away.
	restartPatience = 2 * time.Minute
)

func callPath(id string) string { return "/v1/calls/" + url.PathEscape(id) }

func sessionPath(session string) string { return "/v1/sessions/" + url.PathEscape(session) }

// Submit makes a call, and returns it once it is final or wait has passed.
func (c *Client) Submit(ctx context.Context, request Request, wait time.Duration) (call Call, err error) {
	err = c.Do(ctx, http.MethodPost, "/v1/calls?wait="+url.QueryEscape(wait.String()), request, &call)
	return call, err
}

// Get returns a call once it is final or wait has passed.
func (c *Client) Get(ctx context.Context, id string, wait time.Duration) (call Call, err error) {
	err = c.Do(ctx, http.MethodGet, callPath(id)+"?wait="+url.QueryEscape(wait.String()), nil, &call)
	return call, err
}

// Cancel withdraws a call's prompt, or kills it if it is running.
func (c *Client) Cancel(ctx context.Context, id string) (call Call, err error) {
	err = c.Do(ctx, http.MethodDelete, callPath(id), nil, &call)
	return call, err
}

// Dispatch makes a call and returns it once it is final, however long people
// take, and across restarts of the daemon. If ctx ends first, it cancels the call.
func (c *Client) Dispatch(ctx context.Context, request Request) (Call, error) {
	if request.ID == "" {
		request.ID = strings.ToLower(rand.Text()[:20])
	}
	submit := func() (Call, error) { return c.Submit(ctx, request, longPoll) }
	call, err := submit()
	// A daemon that was never there is reported at once.
	if passing(err) && !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, syscall.ENOENT) {
		call, err = outlast(ctx, submit)
	}
	if err == nil && !call.Status.Final() {
		call, err = c.Await(ctx, request.ID)
	}
	if err != nil && ctx.Err() != nil {
		farewell, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		call, _ = c.Cancel(farewell, request.ID) // ctx's error is the one to report
	}
	return call, err
}

// Await returns a call once it is final.
func (c *Client) Await(ctx context.Context, id string) (Call, error) {
	for {
		call, err := outlast(ctx, func() (Call, error) { return c.Get(ctx, id, longPoll) })
		if err != nil || call.Status.Final() {
			return call, err
		}
	}
}

func passing(err error) bool {
	refusal, refused := errors.AsType[*Error](err)
	return errors.Is(err, ErrUnreachable) || refused && refusal.StatusCode >= http.StatusBadGateway
}

func outlast(ctx context.Context, attempt func() (Call, error)) (Call, error) {
	return backoff.Retry(ctx, func() (Call, error) {
		call, err := attempt()
		if err != nil && !passing(err) {
			err = backoff.Permanent(err)
		}
		return call, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(200*time.Millisecond)), backoff.WithMaxElapsedTime(restartPatience))
}

// Tighten starts a session, or lowers the budgets and narrows the lanes of one.
func (c *Client) Tighten(ctx context.Context, session string, request SessionRequest) (state Session, err error) {
	err = c.Do(ctx, http.MethodPut, sessionPath(session), request, &state)
	return state, err
}

// Session returns a session's budgets and lanes.
func (c *Client) Session(ctx context.Context, session string) (state Session, err error) {
	err = c.Do(ctx, http.MethodGet, sessionPath(session), nil, &state)
	return state, err
}

// EndSession ends a session, with its grants and unfinished calls.
func (c *Client) EndSession(ctx context.Context, session string) error {
	return c.Do(ctx, http.MethodDelete, sessionPath(session), nil, nil)
}
