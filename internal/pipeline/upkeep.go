package pipeline

import (
	"context"
	"errors"
	"sync"
	"time"

	"elfbot/internal/budget"
	"elfbot/store"
)

const (
	upkeepEvery = 10 * time.Minute
	// pruneBatch keeps each of upkeep's transactions short.
	pruneBatch = 200
	// strayEvery is how often a node on a shared store looks for calls of its
	// own that a failover has set back.
	strayEvery = 15 * time.Second
)

// Run moves answered calls on, keeps deadlines and prunes, until ctx ends.
func (p *Pipeline) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { p.serveInbox(ctx) })
	loops.Go(func() { p.Gate.KeepTime(ctx, p.Store, p.Log) })
	loops.Go(func() { p.every(ctx, upkeepEvery, p.Upkeep) })
	if p.Local != nil {
		loops.Go(func() {
			p.every(ctx, strayEvery, func(ctx context.Context) error {
				mine, err := p.own(ctx)
				p.attendAll(mine)
				return err
			})
		})
	}
	loops.Wait()
}

func (p *Pipeline) every(ctx context.Context, period time.Duration, chore func(context.Context) error) {
	for tick := time.Tick(period); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if err := chore(ctx); err != nil && ctx.Err() == nil {
			p.Log.Warn("upkeep failed, and will be tried again", "error", err)
		}
	}
}

// Upkeep removes what has outlived its retention.
func (p *Pipeline) Upkeep(ctx context.Context) error {
	return errors.Join(
		inBatches(ctx, p.Store, p.pruneCalls),
		inBatches(ctx, p.Store, p.Gate.PruneGrants),
		p.pruneSessions(ctx),
		inBatches(ctx, p.Local, p.pruneStarted),
		p.Layers.Prune())
}

// inBatches repeats batch, passing on the key that it returns, until that is empty.
func inBatches(ctx context.Context, db store.Store, batch func(tx store.Tx, after string) (string, error)) error {
	for after := ""; db != nil; {
		var next string
		err := db.Update(ctx, func(tx store.Tx) (err error) {
			next, err = batch(tx, after)
			return err
		})
		if after = next; err != nil || after == "" {
			return err
		}
	}
	return nil
}

func lastKey[T any](rows []store.Row[T]) string {
	if len(rows) < pruneBatch {
		return ""
	}
	return rows[len(rows)-1].Key
}

func (p *Pipeline) pruneCalls(tx store.Tx, after string) (string, error) {
	cutoff := store.Ordinal(time.Now().Add(-p.KeepCalls).UnixNano())
	rows, err := finished.List(tx, store.Span{After: after}, pruneBatch)
	if err != nil {
		return "", err
	}
	for _, row := range rows {
		if row.Key > cutoff {
			return "", nil
		}
		record, found, err := records.Get(tx, row.Value.String())
		if err == nil && found && record.Prompt != "" {
			err = p.Gate.Forget(tx, record.Prompt)
		}
		if err != nil {
			return "", err
		}
		finished.Delete(tx, row.Key)
		records.Delete(tx, row.Value.String())
		undoables.Delete(tx, record.undoKey())
	}
	return lastKey(rows), nil
}

func (p *Pipeline) pruneStarted(tx store.Tx, after string) (string, error) {
	rows, err := started.List(tx, store.Span{After: after}, pruneBatch)
	for _, row := range rows {
		if time.Since(row.Value) > p.KeepCalls {
			started.Delete(tx, row.Key)
		}
	}
	return lastKey(rows), err
}

// pruneSessions ends the grants of idle sessions. A session stays on record
// while a call of it waits, and its lanes for as long as calls are kept.
func (p *Pipeline) pruneSessions(ctx context.Context) error {
	ended := map[string]budget.Session{}
	err := inBatches(ctx, p.Store, func(tx store.Tx, after string) (string, error) {
		rows, err := budget.Sessions.List(tx, store.Span{After: after}, pruneBatch)
		for _, row := range rows {
			session := row.Value
			if err != nil || !session.Idle() {
				continue
			}
			needed := len(session.Lanes) > 0 && time.Since(session.LastSeen) < p.KeepCalls
			err = lives.Scan(tx, store.Span{Prefix: store.Key(session.Agent)}, func(_ string, state live) bool {
				needed = needed || state.Session == session.Name
				return !needed
			})
			if err = errors.Join(err, p.Gate.EndSession(tx, session.Agent, session.Name)); !needed {
				budget.Sessions.Delete(tx, row.Key)
				ended[row.Key] = session
			}
		}
		return lastKey(rows), err
	})
	if err != nil {
		return err
	}
	for _, session := range ended {
		p.forgetSession(&session)
	}
	return nil
}
