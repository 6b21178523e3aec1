package pipeline

import (
	"context"
	"errors"
	"slices"

	"elfbot/internal/audit"
	"elfbot/internal/estop"
	"elfbot/store"
	"elfbot/tool"
)

// Stop engages the emergency stop, kills the running calls that it covers and
// closes their prompts. It returns all that is now stopped.
func (p *Pipeline) Stop(ctx context.Context, more estop.Stop) (stop estop.Stop, err error) {
	var unfinished []store.Row[live]
	err = p.Store.Update(ctx, func(tx store.Tx) error {
		if stop, err = estop.Engage(tx, more); err != nil {
			return err
		}
		if unfinished, err = lives.List(tx, store.Span{}, 0); err != nil {
			return err
		}
		return p.Audit.Append(tx, audit.Event{Type: audit.EmergencyStop, Layer: tool.LayerStop, Rule: "stop", Subject: more.String(), User: more.By})
	})
	if err != nil {
		return stop, err
	}
	// What is running goes first; a prompt that stays open can no longer start anything.
	slices.SortStableFunc(unfinished, func(a, b store.Row[live]) int { return a.Value.haste() - b.Value.haste() })
	const batch = 100
	for rows := range slices.Chunk(unfinished, batch) {
		err := p.Store.Update(context.WithoutCancel(ctx), func(tx store.Tx) error {
			for _, row := range rows {
				if why, held := stop.Holds(row.Value.Tool, row.Value.Network); held {
					if err := p.halt(tx, row.Value.Key, why); err != nil && !errors.Is(err, ErrNoCall) {
						return err
					}
				}
			}
			return nil
		})
		if err != nil {
			return stop, err
		}
	}
	return stop, nil
}

func (l live) haste() int {
	if l.Asking {
		return 1
	}
	return 0
}

// Resume lifts the emergency stop, and reports whether one was engaged.
func (p *Pipeline) Resume(ctx context.Context, by tool.Person) (engaged bool, err error) {
	err = p.Store.Update(ctx, func(tx store.Tx) error {
		stop, err := estop.Current(tx)
		if engaged = stop.Engaged(); err != nil || !engaged {
			return err
		}
		estop.Resume(tx)
		return p.Audit.Append(tx, audit.Event{Type: audit.EmergencyStop, Layer: tool.LayerStop, Rule: "resume", Subject: stop.String(), User: by})
	})
	return engaged, err
}
