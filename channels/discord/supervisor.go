package discord

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/bwmarrin/discordgo"
	"github.com/gorilla/websocket"
	"golang.org/x/time/rate"

	"elfbot/channels"
	"elfbot/channels/internal/transport"
)

const intentFix = "turn on Message Content Intent in the Developer Portal under Bot, and restart"

// Listen implements channels.Platform.
func (p *Platform) Listen(ctx context.Context, handle channels.Handler) error {
	ctx, stop := context.WithCancel(ctx)
	l := newListener(ctx, p, handle)
	err := l.supervise(ctx)
	stop()
	l.incoming.Wait()
	l.outgoing.Close()
	p.pool.CloseIdleConnections()
	return err
}

// Cut implements channels.Platform.
func (p *Platform) Cut() bool { return p.cut.Load() }

// supervise keeps a connection up until ctx ends or the fault is fatal.
func (l *listener) supervise(ctx context.Context) error {
	pause := transport.Backoff(50*time.Millisecond, 30*time.Second)
	failures := 0
	defer l.cut.Store(false)
	// The limiter slows a connection that keeps working for only a moment.
	for dials := rate.NewLimiter(rate.Every(2*time.Second), 20); transport.Sleep(ctx, dials.Reserve().Delay()); {
		established := false
		address, err := l.address(ctx)
		if err == nil {
			established, err = l.connect(ctx, address)
		}
		if ctx.Err() != nil {
			break
		}
		if fatal := l.assess(err); fatal != nil {
			return fatal
		}
		l.cut.Store(!established)
		if established {
			pause.Reset()
			failures = 0
			l.log.Debug("the gateway connection ended", "error", transport.Redacted(err, l.token))
		} else {
			// If the resume address is gone, the main one may still know the session.
			if failures++; failures >= 5 {
				l.resume.resumeURL = ""
			}
			if !websocket.IsCloseError(err, closeIntentRefused) {
				l.log.Warn("cannot reach the gateway; trying again", "error", transport.Redacted(err, l.token))
			}
		}
		transport.Sleep(ctx, pause.NextBackOff())
	}
	return nil
}

// The gateway's close codes.
const (
	closeNotAuthenticated = 4003
	closeBadToken         = 4004
	closeBadSequence      = 4007
	closeTimedOut         = 4009
	closeBadShard         = 4010
	closeIntentRefused    = 4014
)

// assess prepares the next connection for the way in which the last one ended,
// or returns an error if there should be none.
func (l *listener) assess(err error) error {
	code := 0
	if closed, ok := errors.AsType[*websocket.CloseError](err); ok {
		code = closed.Code
	}
	switch {
	case errors.Is(err, channels.ErrFatal):
		return err
	case code == closeBadToken:
		return errToken
	case code == closeIntentRefused && l.intents != baseIntents:
		l.log.Info("no content intent: on servers, only buttons, slash commands, mentions and replies count; to change that, " + intentFix)
		l.intents, l.resume = baseIntents, &session{}
		l.hearsAll.Store(false)
	case closeBadShard <= code && code <= closeIntentRefused:
		return fmt.Errorf("%w: Discord's gateway refuses this bot: %w", channels.ErrFatal, transport.Redacted(err, l.token))
	case errors.Is(err, errInvalidSession):
		if l.resume.id == "" {
			// An identify is turned down like this when it follows another too closely.
			l.quota.started()
		}
		l.resume = &session{}
	case code == closeNotAuthenticated, code == closeBadSequence, code == closeTimedOut:
		l.resume = &session{}
	}
	return nil
}

// address returns where to connect, once the limits on new sessions allow it.
func (l *listener) address(ctx context.Context) (string, error) {
	if l.resume.resumeURL != "" {
		return l.resume.resumeURL, nil
	}
	var gateway discordgo.GatewayBotResponse
	if l.lookUp(ctx, "gateway/bot", &gateway) != nil || gateway.URL == "" {
		if err := l.request(ctx, call{method: http.MethodGet, path: "gateway", result: &gateway}); err != nil {
			return "", err
		}
	}
	if l.resume.id == "" {
		wait := l.quota.wait()
		// Discord's count also covers earlier runs, as in a crash loop.
		if left := gateway.SessionStartLimit; left.Total > 0 && left.Remaining < 5 {
			wait = max(wait, time.Duration(left.ResetAfter)*time.Millisecond)
			l.log.Error("the day's gateway sessions are used up; waiting, or Discord would reset the token", "wait", wait)
		}
		transport.Sleep(ctx, wait)
	}
	return gateway.URL, ctx.Err()
}

// identifyQuota keeps new sessions five seconds apart, and well below the
// 1000 a day at which Discord resets the token.
type identifyQuota struct {
	daily *rate.Limiter
	last  atomic.Pointer[time.Time]
}

const identifyPace = 2 * time.Minute

func newIdentifyQuota() *identifyQuota {
	q := &identifyQuota{daily: rate.NewLimiter(rate.Every(identifyPace), 30)}
	q.last.Store(&time.Time{})
	return q
}

func (q *identifyQuota) spend()   { q.daily.Reserve() }
func (q *identifyQuota) started() { q.last.Store(new(time.Now())) }

func (q *identifyQuota) wait() time.Duration {
	refill := time.Duration((1 - q.daily.Tokens()) * float64(identifyPace))
	return max(0, refill, time.Until(q.last.Load().Add(5*time.Second)))
}
