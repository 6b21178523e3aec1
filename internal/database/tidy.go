package database

import (
	"cmp"
	"context"
	"errors"
	"time"

	"elfbot/internal/database/replay"
	"elfbot/store"
)

// keepEnded is how long the log of a sandbox that has ended can still be read.
const keepEnded = 7 * 24 * time.Hour

func (m *Manager) keepTidy(ctx context.Context) {
	for {
		pause := time.Minute
		for _, p := range m.parents {
			pause = min(pause, p.settings.IdleTimeout.Std())
			if err := m.tidyUp(ctx, p); err != nil && ctx.Err() == nil {
				m.Logger.Warn("cannot clean up after database sandboxes", "database", p.name, "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-m.tidy:
		case <-time.After(pause):
		}
	}
}

// tidyUp ends what was abandoned, and removes from the server whatever has this
// node's prefix and is not needed, which covers all that a crash can leave.
func (m *Manager) tidyUp(ctx context.Context, p *parent) error {
	release, err := p.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer release()
	kept, err := get(ctx, m.Store, homes, store.Key(m.Node, p.name))
	if err != nil {
		return err
	}
	all, err := m.own(ctx, p)
	if err != nil {
		return err
	}
	needed := map[string]bool{kept.Latest: true}
	var problems []error
	for _, r := range all {
		now, err := m.age(ctx, p, r)
		if problems = append(problems, err); err != nil || !now.ended() {
			needed[r.Fork], needed[r.Base] = true, true
		}
	}
	problems = append(problems, replay.ClearLoans(ctx, p.server))
	names, err := p.server.Names(ctx)
	for _, name := range names {
		if !needed[name] {
			problems = append(problems, p.server.Drop(ctx, name), m.forgetBaseline(ctx, name))
		}
	}
	return errors.Join(append(problems, err)...)
}

func (m *Manager) forgetBaseline(ctx context.Context, name string) error {
	return m.Store.Update(ctx, func(tx store.Tx) error {
		baselines.Delete(tx, name)
		return nil
	})
}

// age moves a sandbox on by what time, or a crash, has done to it.
func (m *Manager) age(ctx context.Context, p *parent, r record) (record, error) {
	switch idle := time.Since(r.LastUsed); {
	case r.Status == Promoting:
		return m.settle(ctx, p, r)
	case r.Status == Active && idle > p.settings.IdleTimeout.Std():
		return m.discard(ctx, r, "", "discarded: it was not used")
	case r.Status == Active:
		m.leashOf(r)
	case idle > keepEnded:
		return r, m.Store.Update(ctx, func(tx store.Tx) error {
			for seq := range r.Logged {
				logs.Delete(tx, store.Key(r.ID, store.Ordinal(int64(seq+1))))
			}
			reports.Delete(tx, r.ID)
			sandboxes.Delete(tx, r.ID)
			return cmp.Or(deleteAll(tx, readBatches, r.ID), deleteAll(tx, shownPlans, r.ID))
		})
	}
	return r, nil
}
