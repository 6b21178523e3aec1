package mcp

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"elfbot/internal/pipeline"
	"elfbot/store"
	"elfbot/tool"
)

// ticket marks a call whose result its client has not had yet. MCP gives a
// reissued request a new id, so while the ticket lasts, the same tool with the
// same arguments means that call. Afterwards it means a new one.
type ticket struct {
	ID string `json:"id"`
	// Seen is when the client last asked after the call.
	Seen time.Time `json:"seen"`

	key string
}

const tickets store.Table[ticket] = "mcp_tickets"

const (
	// reissueGrace is how long a prompt outlives a request that was broken off.
	reissueGrace = 10 * time.Second
	// ticketLife is how long a result waits to be asked for.
	ticketLife = time.Hour

	longerThanAnyPrompt = 8 * 24 * time.Hour
)

func ticketKey(call tool.Call) string {
	return store.Key(call.Agent, call.Session, call.Tool, fmt.Sprintf("%x", sha256.Sum256(call.Args.JSON(call.Tool))))
}

// takeTicket returns the ticket of the same call if one is out, or else makes one.
func (d *Desk) takeTicket(ctx context.Context, call tool.Call) (*ticket, error) {
	var held ticket
	key := ticketKey(call)
	err := d.Pipeline.Store.Update(ctx, func(tx store.Tx) error {
		earlier, found, err := tickets.Get(tx, key)
		if err != nil {
			return err
		}
		held = ticket{ID: call.ID, Seen: time.Now(), key: key}
		if found {
			record, err := pipeline.Load(tx, pipeline.Key{Agent: call.Agent, ID: earlier.ID})
			if err != nil && !errors.Is(err, pipeline.ErrNoCall) {
				return err
			}
			// Nobody answered an expired call, so asking again means asking people again.
			if record.Status != tool.Expired && (!record.Status.Final() || time.Since(earlier.Seen) < ticketLife) {
				held.ID = earlier.ID
			}
		}
		return tickets.Put(tx, key, held)
	})
	return &held, err
}

// withTicket runs change if a ticket is still out.
func (d *Desk) withTicket(ctx context.Context, held *ticket, change func(tx store.Tx, out ticket) error) error {
	return d.Pipeline.Store.Update(ctx, func(tx store.Tx) error {
		out, _, err := tickets.Get(tx, held.key)
		if err != nil || out.ID != held.ID {
			return err
		}
		return change(tx, out)
	})
}

// renewTicket returns nil if the call has no ticket. It goes by the id, since
// a finished call no longer has all the arguments that its key was made from.
func (d *Desk) renewTicket(ctx context.Context, call tool.Call) (held *ticket, err error) {
	err = d.Pipeline.Store.View(ctx, func(r store.Reader) error {
		rows, err := tickets.List(r, store.Span{Prefix: store.Key(call.Agent, call.Session, call.Tool)}, 0)
		for _, row := range rows {
			if row.Value.ID == call.ID {
				held = &ticket{ID: call.ID, Seen: time.Now(), key: row.Key}
			}
		}
		return err
	})
	if held == nil || err != nil {
		return nil, err
	}
	return held, d.withTicket(ctx, held, func(tx store.Tx, _ ticket) error { return tickets.Put(tx, held.key, *held) })
}

func (d *Desk) returnTicket(ctx context.Context, held *ticket) error {
	return d.withTicket(ctx, held, func(tx store.Tx, _ ticket) error {
		tickets.Delete(tx, held.key)
		return nil
	})
}

// abandon withdraws a prompt that its client has walked away from. A command
// that has started is left to finish, and keeps its ticket.
func (d *Desk) abandon(call tool.Call, held *ticket) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	key := pipeline.Key{Agent: call.Agent, ID: call.ID}
	var err error
	abandoned, running := held == nil, false
	if held != nil {
		err = d.withTicket(ctx, held, func(tx store.Tx, out ticket) error {
			record, err := pipeline.Load(tx, key)
			unasked := out.Seen.Equal(held.Seen)
			if abandoned, running = unasked && record.Status == tool.Pending, unasked && record.Status == tool.Running; abandoned {
				tickets.Delete(tx, held.key)
			}
			return err
		})
	}
	if running {
		// A rehearsal may yet end in a prompt.
		time.AfterFunc(reissueGrace, func() { d.abandon(call, held) })
	}
	if err == nil && abandoned {
		_, err = d.Pipeline.Cancel(ctx, key, pipeline.ByAgent)
	}
	if err != nil {
		d.Pipeline.Log.Debug("cannot withdraw an abandoned call", "call", call.ID, "error", err)
	}
}

// Run removes the tickets that nobody came back for, until ctx ends.
func (d *Desk) Run(ctx context.Context) {
	for tick := time.Tick(time.Hour); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		err := d.Pipeline.Store.Update(ctx, func(tx store.Tx) error {
			rows, err := tickets.List(tx, store.Span{}, 0)
			for _, row := range rows {
				if time.Since(row.Value.Seen) > longerThanAnyPrompt {
					tickets.Delete(tx, row.Key)
				}
			}
			return err
		})
		if err != nil && ctx.Err() == nil {
			d.Pipeline.Log.Warn("cannot prune the tickets of MCP calls", "error", err)
		}
	}
}
