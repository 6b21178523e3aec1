package replay

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"elfbot/internal/database/forks"
	"elfbot/internal/database/lane"
	"elfbot/internal/database/proxy"
)

// run is one replay on a throwaway fork.
type run struct {
	costs      []Cost
	failure    *StatementError
	violations []lane.Violation
	// before and after are the fork at either end of the replay.
	before, after survey
	// used names the existing tables that the replay touched, and overwritten
	// has a hash of the rows that it changed in each.
	used        []string
	overwritten map[string]string
	generated   []generatedColumn
	// emptied are the counts that can only be known once the rows are back.
	emptied []emptying
}

type emptying struct {
	cost, row int
	table     relation
}

func measure(ctx context.Context, conn *pgx.Conn, log []proxy.Entry, scope *lane.Scope) (*run, error) {
	p, err := begin(ctx, conn, nil)
	if err != nil {
		return nil, err
	}
	r := &run{}
	var xid string
	if err := conn.QueryRow(ctx, "SELECT pg_current_xact_id()::xid::text").Scan(&xid); err != nil {
		return nil, err
	}
	if r.before, err = takeSurvey(ctx, conn, false); err != nil {
		return nil, err
	}
	var touched map[uint32]touch
	for i, entry := range log {
		start := time.Now()
		if err := p.playVisibly(ctx, i+1, entry); err != nil {
			if r.failure, _ = errors.AsType[*StatementError](err); ctx.Err() != nil || conn.IsClosed() {
				return nil, err
			}
			return r, nil
		}
		cost := Cost{Seq: i + 1, Seconds: time.Since(start).Seconds(), Rows: []Rows{}, Locks: []Lock{}, Rewrites: []string{}, Differs: []string{}}
		now, err := p.observe(ctx)
		if err != nil {
			return nil, err
		}
		for _, t := range slices.SortedFunc(maps.Values(now), func(a, b touch) int { return cmp.Compare(a.Name, b.Name) }) {
			r.account(&cost, entry, p.relations, touched[t.ID], t)
		}
		if r.violations == nil {
			r.violations = p.strays(now, scope, i+1, false)
		}
		r.costs, touched = append(r.costs, cost), now
	}
	if r.after, err = takeSurvey(ctx, conn, true); err != nil {
		return nil, err
	}
	if r.generated, err = generatedColumns(ctx, conn); err != nil {
		return nil, err
	}
	if err := forks.Exec(ctx, conn, "ROLLBACK; SET search_path = "+forks.SafePath); err != nil {
		return nil, err
	}
	return r, r.lookBack(ctx, conn, p.relations, touched, xid)
}

// playVisibly gives TRUNCATE a subtransaction. Without one, a table whose file
// is new in this transaction is emptied in place, and nothing shows it.
func (p *player) playVisibly(ctx context.Context, seq int, entry proxy.Entry) error {
	if !entry.Truncates {
		return p.play(ctx, seq, entry)
	}
	if err := forks.Exec(ctx, p.conn, "SAVEPOINT emptying"); err != nil {
		return err
	}
	if err := p.play(ctx, seq, entry); err != nil {
		return err
	}
	return forks.Exec(ctx, p.conn, "RELEASE emptying")
}

// account adds to a statement's cost what it did to one relation.
func (r *run) account(cost *Cost, entry proxy.Entry, original map[uint32]relation, was, is touch) {
	first, existed := original[is.ID]
	for _, mode := range is.modes {
		if existed && is.isTable() && !slices.Contains(was.modes, mode) {
			cost.Locks = append(cost.Locks, Lock{first.Name, mode})
		}
	}
	if holder, held := original[first.Holder]; held && is.takesOwner() && !was.takesOwner() && !slices.Contains(cost.Alters, holder.Name) {
		cost.Alters = append(cost.Alters, holder.Name)
	}
	if !is.holdsRows() || was.dropped {
		return
	}
	replaced := cmp.Or(was.Filenode, first.Filenode, is.Filenode) != is.Filenode
	switch {
	case is.dropped || replaced && (entry.Truncates || entry.Code && is.inserted == 0):
		if existed && !slices.ContainsFunc(r.emptied, func(e emptying) bool { return e.table.ID == is.ID }) {
			r.emptied = append(r.emptied, emptying{cost.Seq - 1, len(cost.Rows), first})
		}
		cost.Rows = append(cost.Rows, Rows{Table: is.Name, Deleted: was.inserted - was.deleted})
	case replaced && existed:
		cost.Rewrites = append(cost.Rewrites, is.Name)
		fallthrough
	default:
		if rows := (Rows{is.Name, max(0, is.inserted-was.inserted), max(0, is.updated-was.updated), max(0, is.deleted-was.deleted)}); rows != (Rows{Table: is.Name}) {
			cost.Rows = append(cost.Rows, rows)
		}
	}
}

func (t touch) takesOwner() bool {
	return t.redefined || slices.ContainsFunc(t.modes, func(mode string) bool {
		return mode != "AccessShareLock" && mode != "RowShareLock" && mode != "RowExclusiveLock"
	})
}

// lookBack reads, after the rollback, the rows that the replay removed or changed.
func (r *run) lookBack(ctx context.Context, conn *pgx.Conn, original map[uint32]relation, touched map[uint32]touch, xid string) (err error) {
	for _, e := range r.emptied {
		var count int64
		if err := conn.QueryRow(ctx, "SELECT count(*) FROM ONLY "+e.table.Quoted).Scan(&count); err != nil {
			return err
		}
		r.costs[e.cost].Rows[e.row].Deleted += count
	}
	changed := []uint32{}
	for id, t := range touched {
		if first, existed := original[id]; existed && t.isTable() {
			if r.used = append(r.used, first.Name); t.updated+t.deleted > 0 {
				changed = append(changed, id)
			}
		}
	}
	slices.Sort(r.used)
	// A row that was changed and restored still bears the transaction's id.
	r.overwritten, err = forks.Measure(ctx, conn, `SELECT n.nspname || '.' || c.relname,
		format('SELECT sum(hashtext(ROW(t.*)::text)) FROM ONLY %s t WHERE xmax = %L', c.oid::regclass, $2::text)`+fromRelations+
		"AND c.oid = ANY ($1) AND has_table_privilege(c.oid, 'SELECT')", changed, xid)
	return err
}
