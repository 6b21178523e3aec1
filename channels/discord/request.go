package discord

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"elfbot/channels"
	"elfbot/channels/internal/transport"
)

const (
	// globalBucket holds back every request but those of interactions.
	globalBucket = "global"
	// Together these keep to the global limit of 50 requests a second.
	globalPace, globalBurst = 45, 5
)

// call is one REST request. The library's typed requests lack nonces, and fail
// to decode newer components, so bodies and results are this package's own.
type call struct {
	method, path string
	// bucket names the rate limit, if several paths share it.
	bucket string
	body   any
	file   *channels.File
	result any
	// secret is the interaction token within path, if any.
	secret string
}

func (c call) limitKey() string { return c.method + " " + cmp.Or(c.bucket, c.path) }

// refusal is a request that Discord will not take, now or later.
type refusal struct {
	code   int
	reason string
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("%v: Discord says %q", channels.ErrUndeliverable, r.reason)
	switch r.code {
	case discordgo.ErrCodeMissingAccess:
		text += "; the bot is not on the server, or may not view the channel"
	case discordgo.ErrCodeMissingPermissions:
		text += "; the bot needs Send Messages, Send Messages in Threads and Attach Files there"
	}
	return text
}

func (r *refusal) Unwrap() error { return channels.ErrUndeliverable }

// refusalIn returns the refusal in err, or a zero one.
func refusalIn(err error) refusal {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return *refused
	}
	return refusal{}
}

// request makes a call with retries, under its rate limit.
func (p *Platform) request(ctx context.Context, c call) error {
	return p.pacer.Do(ctx, c.limitKey(), func() error { return p.once(ctx, c) })
}

// lookUp reads something that the bot can do without, so it gives up soon.
func (p *Platform) lookUp(ctx context.Context, path string, result any) error {
	ctx, cancel := context.WithTimeout(ctx, transport.LookupTimeout)
	defer cancel()
	c := call{method: http.MethodGet, path: path, result: result}
	return p.pacer.Pass(ctx, c.limitKey(), func() error { return p.once(ctx, c) })
}

func (p *Platform) once(ctx context.Context, c call) error {
	if c.secret == "" {
		p.pacer.Wait(ctx, globalBucket)
		if err := p.overall.Wait(ctx); err != nil {
			return err
		}
	}
	contentType, body, err := c.encode()
	if err != nil {
		return err
	}
	timeout := transport.RequestTimeout
	if c.file != nil {
		timeout = transport.UploadTimeout
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	trip := &roundTrip{base: p.base, pool: p.pool}
	// A bucket of its own keeps the library from sleeping: the pacer does that.
	answer, err := p.session.RequestWithLockedBucket(c.method, discordgo.EndpointAPI+c.path, contentType, body,
		discordgo.NewRatelimiter().LockBucket(""), 0, discordgo.WithContext(limited), discordgo.WithClient(&http.Client{Transport: trip}))
	if trip.header.Get("X-RateLimit-Remaining") == "0" {
		p.pacer.Hold(c.limitKey(), seconds(trip.header.Get("X-RateLimit-Reset-After")))
	}
	if err == nil && c.result != nil {
		err = json.Unmarshal(answer, c.result)
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case trip.status < http.StatusBadRequest:
		return fmt.Errorf("no answer from Discord: %w", transport.Redacted(err, p.token))
	}
	return p.explain(c, trip, answer)
}

// explain turns an error status into an error.
func (p *Platform) explain(c call, trip *roundTrip, answer []byte) error {
	var problem struct {
		Code       int         `json:"code"`
		Message    string      `json:"message"`
		RetryAfter json.Number `json:"retry_after"`
		Global     bool        `json:"global"`
	}
	_ = json.Unmarshal(answer, &problem) // A proxy's error page leaves only the status.
	switch {
	case trip.status == http.StatusTooManyRequests:
		wait := max(seconds(cmp.Or(string(problem.RetryAfter), trip.header.Get("Retry-After"), "1")), 10*time.Millisecond)
		// A block of the whole address comes from Discord's proxy, with only the header.
		if problem.Global || problem.RetryAfter == "" {
			p.pacer.Hold(globalBucket, wait)
			// Let go at once, a backlog would be refused each second, and 10,000 refusals bring that block.
			p.overall.SetLimit(globalPace)
		}
		p.pacer.Hold(c.limitKey(), wait)
		return transport.ErrFlooded
	case trip.status == http.StatusUnauthorized && c.secret == "":
		return errToken
	case trip.status >= http.StatusInternalServerError || trip.status == http.StatusRequestTimeout:
		return fmt.Errorf("no answer from Discord: HTTP %d", trip.status)
	}
	reason := cmp.Or(problem.Message, http.StatusText(trip.status))
	return &refusal{code: problem.Code, reason: transport.Redact(transport.Redact(reason, p.token), c.secret)}
}

func (c call) encode() (contentType string, body []byte, err error) {
	switch {
	case c.file != nil:
		file := &discordgo.File{Name: transport.FileName(c.file), ContentType: "text/plain; charset=utf-8", Reader: bytes.NewReader(c.file.Content)}
		return discordgo.MultipartBodyWithJSON(c.body, []*discordgo.File{file})
	case c.body != nil:
		body, err = json.Marshal(c.body)
	}
	return "application/json", body, err
}

func seconds(text string) time.Duration {
	count, _ := strconv.ParseFloat(text, 64)
	return time.Duration(count * float64(time.Second))
}

// roundTrip sends one request to the configured host, since the library fixes
// its addresses at start-up, and keeps what the library hides of the response.
type roundTrip struct {
	base   string
	pool   http.RoundTripper
	status int
	header http.Header
}

func (t *roundTrip) RoundTrip(request *http.Request) (*http.Response, error) {
	if path, ok := strings.CutPrefix(request.URL.String(), discordgo.EndpointDiscord); ok {
		target, err := url.Parse(t.base + "/" + path)
		if err != nil {
			return nil, errors.New("api_url is not an address")
		}
		request = request.Clone(request.Context())
		request.URL, request.Host = target, ""
	}
	response, err := t.pool.RoundTrip(request)
	if err == nil {
		t.status, t.header = response.StatusCode, response.Header
	}
	return response, err
}
