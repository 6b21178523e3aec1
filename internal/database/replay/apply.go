package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"elfbot/internal/database/forks"
	"elfbot/internal/database/lane"
	"elfbot/internal/database/proxy"
)

// LaneError rolls back a promotion that reached outside its lane.
type LaneError struct{ Violation lane.Violation }

func (e *LaneError) Error() string { return e.Violation.Reason + ": " + e.Violation.Target }

// Apply runs the log on the parent in one transaction, whose id it gives to
// claim before it changes anything. Whatever it returns, Outcome is the judge
// of whether that committed.
func (j Job) Apply(ctx context.Context, report Report, lockTimeout time.Duration, claim func(xid string) error) error {
	config, err := forks.ParseURL(j.Server.ParentURL)
	if err != nil {
		return err
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer forks.Close(conn)
	var borrower *loan
	// The report may be older than the URL.
	if report.Borrows || conn.PgConn().ParameterStatus("is_superuser") == "on" {
		if borrower, err = borrow(ctx, conn, j.Server.NewName()); err != nil {
			return err
		}
		conn = borrower.conn
		defer forks.Close(conn)
	}
	p, err := begin(ctx, conn, map[string]string{
		"lock_timeout": strconv.FormatInt(max(1, lockTimeout.Milliseconds()), 10), "synchronous_commit": "on",
		// The parent lets go of its locks soon after elfbot dies, and fails where a policy would hide rows.
		"idle_in_transaction_session_timeout": "1min", "client_connection_check_interval": "1s", "row_security": "off",
	})
	if err != nil {
		return err
	}
	if err := j.claim(ctx, conn, claim); err != nil {
		return err
	}
	if err := j.playAll(ctx, p, borrower, report); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return forks.Exec(ctx, conn, "COMMIT")
}

func (j Job) claim(ctx context.Context, conn *pgx.Conn, claim func(xid string) error) error {
	var xid string
	if err := conn.QueryRow(ctx, "SELECT pg_current_xact_id()::text").Scan(&xid); err != nil {
		return err
	}
	// A later transaction on disk keeps a crash of the server from giving the id out again.
	err := j.Server.OnParent(ctx, func(other *pgx.Conn) error {
		return forks.Exec(ctx, other, "SET synchronous_commit = on; SELECT pg_logical_emit_message(true, 'elfbot', '')")
	})
	if err != nil && stateOf(err) != "42501" {
		return err
	}
	return claim(xid)
}

func (j Job) playAll(ctx context.Context, p *player, borrower *loan, report Report) error {
	if err := borrower.open(ctx, j.Scope); err != nil {
		return err
	}
	for i, entry := range j.Log {
		if err := borrower.lendTables(ctx, p.relations, report.Statements[i].Alters); err != nil {
			return &StatementError{i + 1, err}
		}
		if err := p.play(ctx, i+1, entry); err != nil {
			return err
		}
	}
	if j.Scope != nil {
		touched, err := p.observe(ctx)
		if err != nil {
			return err
		}
		code := borrower == nil && slices.ContainsFunc(j.Log, func(entry proxy.Entry) bool { return entry.Code })
		if strays := p.strays(touched, j.Scope, 0, code); len(strays) > 0 {
			return &LaneError{strays[0]}
		}
	}
	return borrower.repay(ctx)
}

// Outcome asks the parent whether a transaction committed.
func Outcome(ctx context.Context, server *forks.Server, xid string) (committed bool, err error) {
	var status *string
	err = server.OnParent(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT pg_xact_status($1::text::xid8)", xid).Scan(&status)
	})
	switch {
	case err != nil:
		return false, err
	case status == nil:
		return false, fmt.Errorf("the parent no longer remembers transaction %s", xid)
	case *status == "in progress":
		return false, errors.New("the transaction is still in progress")
	}
	return *status == "committed", nil
}
