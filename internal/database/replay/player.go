// Package replay runs a sandbox's log again: on throwaway forks to measure it,
// and on the parent to promote it.
package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"elfbot/internal/database/forks"
	"elfbot/internal/database/lane"
	"elfbot/internal/database/proxy"
)

// StatementError is the failure of one statement of a log.
type StatementError struct {
	Seq int
	Err error
}

func (e *StatementError) Error() string { return fmt.Sprintf("statement %d: %v", e.Seq, e.Err) }

func (e *StatementError) Unwrap() error { return e.Err }

// player runs statements inside one transaction. Between them the session has
// elfbot's own settings, so that its queries mean what they say.
type player struct {
	conn *pgx.Conn
	// own holds settings that no statement may leave changed.
	own map[string]string
	// deferrable is set once a constraint may have been put off.
	deferrable bool
	// relations is the database as the transaction found it.
	relations map[uint32]relation
}

func begin(ctx context.Context, conn *pgx.Conn, own map[string]string) (p *player, err error) {
	p = &player{conn: conn, own: own}
	if err := forks.Exec(ctx, conn, "BEGIN ISOLATION LEVEL READ COMMITTED;"+p.settings(map[string]string{"search_path": forks.SafePath}, nil)); err != nil {
		return nil, err
	}
	if err := conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_constraint WHERE condeferrable)").Scan(&p.deferrable); err != nil {
		return nil, err
	}
	p.relations, err = listRelations(ctx, conn)
	return p, err
}

// settings returns SQL that sets some settings, and resets others.
func (p *player) settings(set, reset map[string]string) string {
	values := map[string]string{"search_path": "NULL", "client_min_messages": "'warning'"}
	for name := range reset {
		values[name] = "NULL"
	}
	for _, settings := range []map[string]string{set, p.own} {
		for name, value := range settings {
			values[name] = lane.Literal(value)
		}
	}
	var calls []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		calls = append(calls, "pg_catalog.set_config("+lane.Literal(name)+", "+values[name]+", true)")
	}
	return "SELECT " + strings.Join(calls, ", ")
}

func (p *player) play(ctx context.Context, seq int, entry proxy.Entry) error {
	err := forks.Exec(ctx, p.conn, p.settings(entry.Settings, nil))
	if err == nil {
		err = cmp.Or(p.run(ctx, entry), forks.IdleGrant(p.conn))
	}
	p.deferrable = p.deferrable || entry.Code || strings.Contains(strings.ToLower(entry.SQL), "defer")
	checkNow := p.deferrable && entry.Commits
	if err == nil && checkNow {
		err = forks.Exec(ctx, p.conn, "SET CONSTRAINTS ALL IMMEDIATE")
	}
	for _, name := range []string{"client_encoding", "standard_conforming_strings"} {
		if err == nil {
			err = proxy.CheckParameter(name, p.conn.PgConn().ParameterStatus(name))
		}
	}
	if err == nil && p.conn.PgConn().TxStatus() != 'T' {
		err = errors.New("the statement ended the transaction")
	}
	if err == nil {
		err = forks.Exec(ctx, p.conn, p.settings(map[string]string{"search_path": forks.SafePath}, entry.Settings))
	}
	if err == nil && checkNow {
		// The next of the log's transactions starts with its constraints as declared.
		err = forks.Exec(ctx, p.conn, lane.Each(`SELECT DISTINCT format('SET CONSTRAINTS %s.%I DEFERRED', connamespace::regnamespace, conname)
			FROM pg_constraint WHERE condeferred AND has_schema_privilege(connamespace, 'USAGE')`))
	}
	if err != nil {
		return &StatementError{seq, err}
	}
	return nil
}

// run uses the extended protocol, which takes no more than one statement.
func (p *player) run(ctx context.Context, entry proxy.Entry) error {
	conn := p.conn.PgConn()
	if entry.Prepare != "" {
		if _, err := conn.ExecParams(ctx, entry.Prepare, nil, nil, nil, nil).Close(); err != nil {
			return err
		}
	}
	var err error
	if entry.CopiesIn {
		if _, err = conn.Prepare(ctx, "", entry.SQL, nil); err == nil {
			_, err = conn.CopyFrom(ctx, bytes.NewReader(entry.Data), entry.SQL)
		}
	} else {
		_, err = conn.ExecParams(ctx, entry.SQL, entry.Values, entry.Types, entry.Formats, nil).Close()
	}
	if err == nil && entry.Prepare != "" {
		err = forks.Exec(ctx, p.conn, "DEALLOCATE "+lane.Ident(entry.Executes))
	}
	return err
}

func stateOf(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}
