package database

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"elfbot/channels"
	"elfbot/internal/audit"
	"elfbot/internal/database/lane"
	"elfbot/internal/database/lint"
	"elfbot/internal/database/replay"
	"elfbot/internal/i18n"
	"elfbot/store"
	"elfbot/tool"
)

// Plan is a promotion that no rule has refused outright.
type Plan struct {
	// Decision allows or asks.
	Decision tool.Decision
	Class    tool.Class
	// Summary and Script are what a person is shown.
	Summary channels.Text
	Script  string
	// Digest changes with the statements, and with the conflicts that count.
	Digest string
}

// Plan judges a promotion. What may not be promoted gets a *Refusal.
func (m *Manager) Plan(ctx context.Context, caller Caller, id string, language i18n.Language) (Plan, error) {
	w, err := m.load(ctx, caller, id)
	if err != nil {
		return Plan{}, err
	}
	if err := w.usable(); err != nil {
		return Plan{}, err
	}
	if err := m.enforce(ctx, m.leashOf(w.record)); err != nil {
		return Plan{}, err
	}
	if len(w.log) == 0 {
		return Plan{}, refuse(CodeEmpty, id, "")
	}
	policy, err := m.policyOf(w.parent)
	if err != nil {
		return Plan{}, err
	}
	rollup := lint.NewReport(w.statements()).Rollup
	// What the text alone rules out is not worth a dry run.
	if _, err := policy.judge(rollup, w.Scope.Violations(w.statements()), false); err != nil {
		return Plan{}, err
	}
	report, err := m.dryRun(ctx, w)
	if err != nil {
		return Plan{}, err
	}
	decision, err := policy.judge(rollup, report.Violations, len(report.Conflicts) > 0)
	if err != nil {
		return Plan{}, err
	}
	if obstacle := report.Obstacle; obstacle != nil {
		return Plan{}, refuse(CodeNotReplayable, id, obstacle.String())
	}
	return Plan{decision, rollup.MaxClass, w.summary(language, rollup, report), w.actions().Script(), w.digest(report, policy)}, nil
}

func (p Policy) judge(rollup lint.Rollup, violations []lane.Violation, conflicts bool) (tool.Decision, error) {
	if len(violations) > 0 {
		first := violations[0]
		return tool.Decision{}, refuse(CodeOutOfLane, strconv.Itoa(first.Seq), strings.TrimSpace(first.Reason+" "+first.Target))
	}
	decision := p.decide(rollup.Counts, conflicts)
	if decision.Verdict == tool.Deny {
		return decision, &Refusal{decision}
	}
	return decision, nil
}

func (w work) digest(report replay.Report, policy Policy) string {
	var conflicts []string
	for _, conflict := range report.Conflicts {
		if policy.OnConflicts.Action != ignore {
			conflicts = append(conflicts, conflict.Kind+" "+conflict.Table)
		}
	}
	slices.Sort(conflicts)
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode([]any{w.ID, w.log, slices.Compact(conflicts)}) // a hash takes every write
	return fmt.Sprintf("%x", sum.Sum(nil))
}

var errMoved = errors.New("the sandbox has changed since the promotion was judged; promote it again")

// Promote applies to the parent the statements of the Plan that has digest.
func (m *Manager) Promote(ctx context.Context, caller Caller, id, digest string) (Sandbox, error) {
	w, err := m.load(ctx, caller, id)
	if err != nil {
		return Sandbox{}, err
	}
	release, err := w.parent.takeTurn(ctx)
	if err != nil {
		return Sandbox{}, err
	}
	defer signal(m.tidy)
	defer release()
	last, err := get(ctx, m.Store, reports, id)
	if err != nil {
		return Sandbox{}, err
	}
	policy, err := m.policyOf(w.parent)
	if err != nil {
		return Sandbox{}, err
	}
	if last.Logged != len(w.log) || last.Report.Obstacle != nil || w.digest(last.Report, policy) != digest {
		return Sandbox{}, errMoved
	}
	job, err := m.job(ctx, w)
	if err != nil {
		return Sandbox{}, err
	}
	settings := w.parent.settings
	applying, cancel := context.WithTimeout(ctx, settings.ReplayTimeout.Std())
	defer cancel()
	failure := job.Apply(applying, last.Report, settings.LockTimeout.Std(), func(xid string) error { return m.claim(ctx, w, xid) })
	return m.conclude(context.WithoutCancel(ctx), w, failure)
}

// claim closes the sandbox, and notes the transaction by which the parent can
// later tell whether the promotion went in.
func (m *Manager) claim(ctx context.Context, w work, xid string) error {
	if err := w.usable(); err != nil {
		return err
	}
	r, err := m.save(ctx, m.leashOf(w.record), func(_ store.Tx, r *record) error {
		if r.Logged != len(w.log) {
			return errMoved
		}
		r.Status, r.Transaction = Promoting, xid
		return nil
	})
	if err == nil {
		m.unleash(r)
	}
	return err
}

func (m *Manager) conclude(ctx context.Context, w work, failure error) (Sandbox, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	r, err := backoff.Retry(ctx, func() (record, error) {
		r, err := get(ctx, m.Store, sandboxes, w.ID)
		if err != nil || r.Status != Promoting {
			return r, err
		}
		return m.settle(ctx, w.parent, r)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)))
	switch stray, strayed := errors.AsType[*replay.LaneError](failure); {
	case err != nil:
		return Sandbox{}, fmt.Errorf("it is not yet known whether the parent committed; the sandbox's status will tell: %w", errors.Join(failure, err))
	case r.Status == Promoted && r.Transaction != w.Transaction:
		return r.Sandbox, nil
	case strayed:
		failure = fmt.Errorf("%s: %w", CodeOutOfLane, stray)
	}
	return Sandbox{}, fmt.Errorf("nothing was applied: %w", failure)
}

// settle asks the parent what became of a promotion. The caller has the turn,
// so none is under way here.
func (m *Manager) settle(ctx context.Context, p *parent, r record) (record, error) {
	committed, err := replay.Outcome(ctx, p.server, r.Transaction)
	if err != nil {
		return r, err
	}
	xid := r.Transaction
	defer signal(m.tidy)
	return m.change(ctx, r.ID, func(tx store.Tx, r *record) error {
		if r.Status != Promoting || r.Transaction != xid {
			return nil
		}
		if r.LastUsed = time.Now(); committed {
			r.Status = Promoted
			return m.note(tx, r, audit.Execution, fmt.Sprintf("promoted: transaction %s applied %d statements", xid, r.Logged))
		}
		r.Status, r.Transaction = Active, ""
		return m.note(tx, r, audit.Execution, "not promoted: transaction "+xid+" was rolled back")
	})
}

// settleIfFree leaves the sandbox as it is if the answer cannot be had now.
func (m *Manager) settleIfFree(ctx context.Context, p *parent, r record) record {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
		if settled, err := m.settle(ctx, p, r); err == nil {
			return settled
		}
	default:
	}
	return r
}
