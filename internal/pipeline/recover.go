package pipeline

import (
	"context"
	"slices"

	"elfbot/store"
	"elfbot/tool"
)

// unfinished returns the live calls of this node, and those of others.
func (p *Pipeline) unfinished(ctx context.Context) (mine, others []live, err error) {
	err = p.Store.View(ctx, func(r store.Reader) error {
		mine, others = nil, nil
		return lives.Scan(r, store.Span{}, func(_ string, state live) bool {
			if state.Node == p.Node {
				mine = append(mine, state)
			} else {
				others = append(others, state)
			}
			return true
		})
	})
	return mine, others, err
}

// Recover takes up what the last run of this node left: half-applied changes
// are finished or rolled back, calls that were running become interrupted,
// and those that were answered meanwhile go on. It fails if another daemon is
// running under this node's name.
func (p *Pipeline) Recover(ctx context.Context) error {
	if p.peers != nil {
		if err := p.peers.claimName(ctx, true); err != nil {
			return err
		}
	}
	mine, others, err := p.unfinished(ctx)
	if err != nil {
		return err
	}
	waiting := make(map[string]bool, len(mine))
	for _, state := range mine {
		waiting[state.Layer] = true
	}
	if err := p.Layers.Recover(func(id string) bool { return waiting[id] }); err != nil {
		return err
	}
	p.attendAll(mine)
	if p.peers != nil {
		_, _ = p.peers.beat(ctx) // KeepInTouch tries again
		return nil
	}
	// Nobody else can open the embedded store, so these are a former name's.
	return p.abandon(ctx, others, func(store.Reader) (bool, error) { return true, nil })
}

func (p *Pipeline) attendAll(calls []live) {
	for _, state := range calls {
		if !state.Asking {
			p.attend(state.Key)
		}
	}
}

// abandon ends the calls of nodes that are gone, for as long as that holds. No
// other node takes them over: only theirs knows what it has run.
func (p *Pipeline) abandon(ctx context.Context, calls []live, stillGone func(store.Reader) (bool, error)) error {
	for batch := range slices.Chunk(calls, haltBatch) {
		err := p.Store.Update(ctx, func(tx store.Tx) error {
			gone, err := stillGone(tx)
			for i := 0; gone && err == nil && i < len(batch); i++ {
				err = p.abandonCall(tx, batch[i])
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Pipeline) abandonCall(tx store.Tx, state live) error {
	record, found, err := records.Get(tx, state.Key.String())
	if !found || record.Status.Final() || record.Node != state.Node {
		return err
	}
	why := tool.Decision{Layer: tool.LayerSandbox, Rule: "node_gone", Subject: record.Node}
	if record.Status == tool.Pending {
		return p.dismiss(tx, &record, tool.Failed, why)
	}
	why.Rule = "node_gone_running"
	record.Note = &why
	return p.dismiss(tx, &record, tool.Interrupted, record.Decision)
}
