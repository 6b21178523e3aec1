package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"elfbot/store"
)

func inboxTopic(node string) string { return "inbox/" + node }

// summon has a call's node look at it, whichever node the transaction is on.
func summon(tx store.Tx, record *Record) error {
	tx.Signal(inboxTopic(record.Node))
	// Each summons has a key of its own, so that clearing one cannot clear a later one.
	return inboxes.Put(tx, store.Key(record.Node, rand.Text()[:12]), record.Key())
}

// serve runs empty now and after each signal of topic, until ctx ends.
func (p *Pipeline) serve(ctx context.Context, topic string, empty func(context.Context) error) {
	wake, stop := p.Store.Watch(topic)
	defer stop()
	for {
		var retry <-chan time.Time
		if err := empty(ctx); err != nil {
			retry = time.After(time.Second)
		}
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-retry:
		}
	}
}

// emptyInbox attends to the calls that were summoned here.
func (p *Pipeline) emptyInbox(ctx context.Context) error {
	var rows []store.Row[Key]
	err := p.Store.View(ctx, func(r store.Reader) (err error) {
		rows, err = inboxes.List(r, store.Span{Prefix: store.Key(p.Node)}, 0)
		return err
	})
	if err != nil || len(rows) == 0 {
		return err
	}
	// A command must die even if the store can no longer be written.
	for _, row := range rows {
		p.attend(row.Value)
	}
	err = p.Store.Update(ctx, func(tx store.Tx) error {
		for _, row := range rows {
			inboxes.Delete(tx, row.Key)
		}
		return nil
	})
	return errors.Join(err, ctx.Err())
}
