package database

import (
	"cmp"
	"context"
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"elfbot/internal/database/lane"
	"elfbot/internal/database/lint"
	"elfbot/internal/database/proxy"
	"elfbot/internal/database/replay"
	"elfbot/store"
)

// Log is what has committed in a sandbox, in order, less what only read.
type Log struct {
	Actions []Action `json:"actions"`
}

// Action is one statement of a Log.
type Action struct {
	lint.Finding
	// Parameters are the bound values as SQL would write them.
	Parameters []string          `json:"parameters,omitempty"`
	Prepare    string            `json:"prepare,omitempty"`
	Settings   map[string]string `json:"settings,omitempty"`
	// Data is the input of a COPY, in hexadecimal if it is not text.
	Data string `json:"copy_data,omitempty"`
}

// Diff is what a promotion would apply, judged by its text.
type Diff struct {
	Sandbox    string      `json:"sandbox"`
	RiskReport lint.Report `json:"risk_report"`
	// Lane is absent for a sandbox that has none.
	Lane *LaneCheck `json:"lane,omitempty"`
}

// LaneCheck is a lane, and the statements that leave it.
type LaneCheck struct {
	Scope      *lane.Scope      `json:"scope"`
	Violations []lane.Violation `json:"violations"`
}

// work is a sandbox together with its log.
type work struct {
	record
	parent *parent
	log    []proxy.Entry
	// reads is filled in only for a replay.
	reads []proxy.Read
}

func (m *Manager) load(ctx context.Context, caller Caller, id string) (w work, err error) {
	if w.record, w.parent, err = m.find(ctx, caller, id); err != nil {
		return w, err
	}
	w.log, err = list(ctx, m.Store, logs, store.Key(id))
	w.log = w.log[:min(len(w.log), w.Logged)]
	return w, err
}

func (w work) statements() []lint.Statement {
	statements := make([]lint.Statement, len(w.log))
	for i, entry := range w.log {
		statements[i] = entry.Statement
	}
	return statements
}

func (w work) actions() Log {
	log, types := Log{[]Action{}}, pgtype.NewMap()
	for i, finding := range lint.NewReport(w.statements()).Statements {
		entry := w.log[i]
		action := Action{Finding: finding, Prepare: entry.Prepare, Settings: entry.Settings, Data: readable(entry.Data)}
		for n := range entry.Values {
			action.Parameters = append(action.Parameters, parameter(types, entry.Bound, n))
		}
		log.Actions = append(log.Actions, action)
	}
	return log
}

func readable(data []byte) string {
	if utf8.Valid(data) && !strings.ContainsFunc(string(data), func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }) {
		return string(data)
	}
	return `\x` + hex.EncodeToString(data)
}

func parameter(types *pgtype.Map, bound proxy.Bound, n int) string {
	if bound.Values[n] == nil {
		return "NULL"
	}
	text, _ := bound.Text(types, n)
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// Log returns a sandbox's log.
func (m *Manager) Log(ctx context.Context, caller Caller, id string) (Log, error) {
	w, err := m.load(ctx, caller, id)
	return w.actions(), err
}

// Diff classifies a sandbox's log, and checks it against its lane.
func (m *Manager) Diff(ctx context.Context, caller Caller, id string) (Diff, error) {
	w, err := m.load(ctx, caller, id)
	diff := Diff{Sandbox: id, RiskReport: lint.NewReport(w.statements())}
	if w.Scope != nil {
		diff.Lane = &LaneCheck{w.Scope, w.Scope.Violations(w.statements())}
	}
	return diff, err
}

// measured is a dry run, which holds for as long as the log, the reads and the parent stay the same.
type measured struct {
	Logged   int           `json:"logged"`
	Baseline string        `json:"baseline"`
	Report   replay.Report `json:"report"`
	// Reads counts the batches of reads that it checked.
	Reads    int             `json:"reads"`
	Expected replay.Expected `json:"expected"`
}

// passed reports whether it is of this log, and found no obstacle.
func (m measured) passed(w work) bool {
	return m.Logged == len(w.log) && m.Report.Obstacle == nil && len(m.Report.Steps) > 0
}

// DryRun measures what promoting a sandbox would do. The parent is only read.
func (m *Manager) DryRun(ctx context.Context, caller Caller, id string) (replay.Report, error) {
	w, err := m.load(ctx, caller, id)
	if err := cmp.Or(err, w.usable(), m.stopped(ctx, SQLTool)); err != nil {
		return replay.Report{}, err
	}
	return m.dryRun(ctx, w)
}

func (m *Manager) dryRun(ctx context.Context, w work) (replay.Report, error) {
	release, err := w.parent.takeTurn(ctx)
	if err != nil {
		return replay.Report{}, err
	}
	defer signal(m.tidy)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, w.parent.settings.ReplayTimeout.Std())
	defer cancel()
	current, err := m.baseline(ctx, w.parent, 0)
	if err != nil {
		return replay.Report{}, err
	}
	if w, err = m.withReads(ctx, w); err != nil {
		return replay.Report{}, err
	}
	var batches int
	if w.Reads != nil {
		batches = w.Reads.Batches
	}
	last, err := get(ctx, m.Store, reports, w.ID)
	if err != nil || last.passed(w) && last.Baseline == current.Name && last.Reads == batches {
		return last.Report, err
	}
	job, err := m.job(ctx, w)
	if err != nil {
		return replay.Report{}, err
	}
	report, err := job.DryRun(ctx, current)
	if err != nil {
		return report, err
	}
	w.completeObstacle(&report)
	return report, m.Store.Update(ctx, func(tx store.Tx) error {
		return reports.Put(tx, w.ID, measured{len(w.log), current.Name, report, batches, report.Expected})
	})
}

func (m *Manager) job(ctx context.Context, w work) (replay.Job, error) {
	base, err := get(ctx, m.Store, baselines, w.Base)
	return replay.Job{Server: w.parent.server, Log: w.log, Reads: w.reads, Scope: w.Scope, Fork: w.Fork, Base: base}, err
}
