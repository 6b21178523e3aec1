package chat

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"elfbot/gate"
	"elfbot/store"
)

// courier empties a platform's outbox: in order within a chat, and with no
// chat waiting for another.
type courier struct {
	*Bot

	// tookMessage is set by each post or edit that succeeds, and reachNotes
	// spaces out the writes that tell the gate so.
	tookMessage atomic.Bool
	reachNotes  *rate.Limiter

	mu sync.Mutex
	// rounds has an entry for each chat that has letters under way.
	rounds map[string]*round
	// taken is the key of the last letter that was given to a round.
	taken   string
	working sync.WaitGroup
	// idle is nudged when the last round ends.
	idle chan struct{}
}

type round struct {
	waiting []store.Row[letter]
	// posting is open while a prompt has been sent but its message is not yet on record.
	posting chan struct{}
}

func newCourier(b *Bot) *courier {
	return &courier{Bot: b, reachNotes: rate.NewLimiter(rate.Every(5*time.Second), 1), rounds: map[string]*round{}, idle: make(chan struct{}, 1)}
}

func (c *courier) run(ctx context.Context) {
	wake, stop := c.Store.Watch(outboxTopic(c.platform.Name()))
	defer stop()
	defer c.working.Wait()
	for {
		var retry <-chan time.Time
		if err := c.collect(ctx); err != nil && ctx.Err() == nil {
			c.Log.Warn("cannot read the outbox", "error", err)
			retry = time.After(time.Second)
		}
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-c.idle:
		case <-retry:
		}
	}
}

func (c *courier) collect(ctx context.Context) error {
	c.mu.Lock()
	if len(c.rounds) == 0 {
		// Starting over also finds the letters that a failover has brought back.
		c.taken = ""
	}
	span := store.Span{Prefix: store.Key(c.platform.Name()), After: c.taken}
	c.mu.Unlock()
	var rows []store.Row[letter]
	err := c.Store.View(ctx, func(r store.Reader) (err error) {
		rows, err = letters.List(r, span, 0)
		return err
	})
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, row := range rows {
		chat := row.Value.Place.ID
		if c.rounds[chat] == nil {
			c.rounds[chat] = new(round)
			c.working.Go(func() { c.deliverAll(ctx, chat) })
		}
		c.rounds[chat].waiting, c.taken = append(c.rounds[chat].waiting, row), row.Key
	}
	return nil
}

func (c *courier) deliverAll(ctx context.Context, chat string) {
	for {
		c.mu.Lock()
		mine := c.rounds[chat]
		if len(mine.waiting) == 0 || ctx.Err() != nil {
			if delete(c.rounds, chat); len(c.rounds) == 0 && len(c.idle) == 0 {
				c.idle <- struct{}{}
			}
			c.mu.Unlock()
			return
		}
		row := mine.waiting[0]
		mine.waiting = mine.waiting[1:]
		c.mu.Unlock()
		c.deliver(ctx, row)
	}
}

// markPosting notes that a prompt is being posted, until the returned function is called.
func (c *courier) markPosting(place gate.Place) (done func()) {
	posting := make(chan struct{})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rounds[place.ID].posting = posting
	return func() { close(posting) }
}

// awaitPosting waits briefly for a prompt that people may already see, since
// a quick answer can arrive before the id of the prompt's message does.
func (c *courier) awaitPosting(ctx context.Context, place gate.Place) {
	var posting chan struct{}
	c.mu.Lock()
	if busy := c.rounds[place.ID]; busy != nil {
		posting = busy.posting
	}
	c.mu.Unlock()
	if posting == nil {
		return
	}
	select {
	case <-posting:
	case <-ctx.Done():
	case <-time.After(2 * time.Second):
	}
}
