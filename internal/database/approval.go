package database

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"elfbot/internal/database/lint"
	"elfbot/internal/database/replay"
	"elfbot/internal/promote"
	"elfbot/store"
	"elfbot/tool"
)

// Attempt is one call to promote a sandbox.
type Attempt struct {
	Caller
	Sandbox, Call string
}

func (a Attempt) key(digest string) string {
	return store.Key(a.Sandbox, fmt.Sprintf("%x", sha256.Sum256([]byte(a.Call+"\x00"+digest))))
}

// bound returns the effects that a call's prompt shows. They are those of its
// first dry run, and a later one that goes beyond them is refused.
func (m *Manager) bound(ctx context.Context, attempt Attempt, digest string, now replay.Effects) (replay.Effects, error) {
	var shown replay.Effects
	err := m.Store.Update(ctx, func(tx store.Tx) (err error) {
		var found bool
		if shown, found, err = shownEffects.Get(tx, attempt.key(digest)); found || err != nil {
			return err
		}
		shown = now
		return shownEffects.Put(tx, attempt.key(digest), now)
	})
	if err != nil {
		return shown, err
	}
	if excess, beyond := errors.AsType[*replay.BoundsError](now.Within(shown)); beyond {
		return shown, refuse(CodeBeyondShown, attempt.Sandbox, excess.Error())
	}
	return shown, nil
}

// asMeasured returns the log with each statement excused as bookkeeping only if it did no more than that.
func (w work) asMeasured(report replay.Report) work {
	w.log = slices.Clone(w.log)
	for _, cost := range report.Statements {
		if entry := &w.log[cost.Seq-1]; entry.Bookkeeping != nil && !onlyKeepsBooks(cost, entry.Bookkeeping.Table) {
			entry.Statement = entry.Unexcused()
		}
	}
	return w
}

// mostBookkeepingRows is the most that a migration tool is taken to update or delete in a table of its own.
const mostBookkeepingRows = 10

func onlyKeepsBooks(cost replay.Cost, table string) bool {
	return !slices.ContainsFunc(cost.Rows, func(rows replay.Rows) bool {
		return !strings.HasSuffix(rows.Table, "."+table) || rows.Updated+rows.Deleted > mostBookkeepingRows
	})
}

// risk is what quorums and codes act on. A promotion has no undo, so whatever loses data is high.
func (w work) risk(rollup lint.Rollup, report replay.Report) tool.Risk {
	risk := promote.Risk(rollup.MaxClass)
	if rollup.MaxClass.WorseThan(tool.ClassRewrite) {
		return tool.RiskHigh
	}
	for _, cost := range report.Statements {
		if w.log[cost.Seq-1].Bookkeeping != nil {
			continue
		}
		for _, rows := range cost.Rows {
			if rows.Deleted > 0 {
				return tool.RiskHigh
			}
			if rows.Updated > 0 {
				risk = tool.RiskMedium
			}
		}
		if cost.LockSeconds >= 1 && slices.ContainsFunc(cost.Locks, replay.Lock.BlocksWrites) {
			risk = tool.RiskMedium
		}
	}
	return risk
}
