package database

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"maps"

	"github.com/jackc/pgx/v5/pgconn"

	"elfbot/internal/database/proxy"
	"elfbot/store"
)

// connection is one client of a sandbox, as the proxy sees it.
type connection struct {
	*Manager
	*leash
	parent *parent
	until  context.Context
}

func (m *Manager) admit(ctx context.Context, user, password string) (proxy.Sandbox, error) {
	if user == "" || len(user) > longestID {
		return nil, proxy.ErrPassword
	}
	r, err := get(ctx, m.Store, sandboxes, user)
	if err != nil {
		return nil, errors.New("the store cannot be reached")
	}
	if r.ID == "" || subtle.ConstantTimeCompare([]byte(password), []byte(r.Password)) != 1 {
		return nil, proxy.ErrPassword
	}
	r, p, err := m.find(ctx, Caller{Agent: r.Agent, Channel: r.Channel}, r.ID)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(r.usable(), m.stopped(ctx, SQLTool)); err != nil {
		return nil, err
	}
	l := m.leashOf(r)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.over != nil {
		return nil, l.over
	}
	l.connections++
	signal(m.wake)
	return connection{m, l, p, l.life}, nil
}

func (c connection) Connect(ctx context.Context, settings map[string]string) (*pgconn.PgConn, error) {
	base, err := get(ctx, c.Store, baselines, c.record.Base)
	if err != nil {
		return nil, err
	}
	// The fork stops working for a client that elfbot has cut off.
	settings = maps.Clone(settings)
	settings["client_connection_check_interval"] = "250ms"
	conn, err := c.parent.server.Login(ctx, c.record.Fork, base, settings)
	if err != nil {
		return nil, err
	}
	return conn.PgConn(), nil
}

func (c connection) Life() context.Context { return c.until }

func (c connection) Charge(statements int) error {
	c.leash.mu.Lock()
	c.budgets.Statements.Used += float64(statements)
	c.leash.mu.Unlock()
	return c.enforce(context.Background(), c.leash)
}

func (c connection) Busy(busy bool) {
	c.leash.mu.Lock()
	defer c.leash.mu.Unlock()
	if c.advance(); busy {
		c.busy++
	} else {
		c.busy--
	}
}

func (c connection) Selves() []string { return []string{c.record.ID, c.parent.role} }

func (c connection) Record(entries []proxy.Entry, reads []proxy.Pending) error {
	c.reads.mu.Lock()
	defer c.reads.mu.Unlock()
	for _, read := range reads {
		// One without an ID was dropped for lack of room.
		if read.ID != 0 {
			read.After, read.Undone = c.reads.logged+read.Offset, read.RolledBack
			c.reads.add(read.Read)
		}
	}
	r, err := c.saveReads(c.leash, c.reads.count.Unsaved, func(tx store.Tx, r *record) (err error) {
		for _, entry := range entries {
			r.Logged, r.LogBytes = r.Logged+1, r.LogBytes+entry.Size()
			if entry.Class.WorseThan(r.MaxClass) {
				r.MaxClass = entry.Class
			}
			err = errors.Join(err, logs.Put(tx, store.Key(r.ID, store.Ordinal(int64(r.Logged))), entry))
		}
		return err
	})
	c.leash.mu.Lock()
	defer c.leash.mu.Unlock()
	c.logBytes = max(c.logBytes, r.LogBytes)
	return err
}

func (c connection) Warnings() []string {
	c.leash.mu.Lock()
	defer c.leash.mu.Unlock()
	notices := c.notices
	c.notices = nil
	return notices
}

func (c connection) Room() int {
	c.leash.mu.Lock()
	defer c.leash.mu.Unlock()
	return c.parent.settings.MaxLogBytes - c.logBytes
}

func (c connection) Release() {
	_, _ = c.flushReads(c.leash) // the sandbox may have ended
	c.leash.mu.Lock()
	defer c.leash.mu.Unlock()
	c.connections--
}
