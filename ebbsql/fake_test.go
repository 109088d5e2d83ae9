package ebbsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"strings"
	"sync"
)

// pgError is shaped like the errors of pgx and lib/pq.
type pgError string

func (e pgError) Error() string    { return "SQLSTATE " + string(e) }
func (e pgError) SQLState() string { return string(e) }

var (
	errSerialization = pgError("40001")
	errReadOnly      = pgError("25006")
	errDuplicate     = pgError("23505")
	errDeadlock      = errors.New("Error 1213 (40001): Deadlock found when trying to get lock; try restarting transaction")
)

// A fake database counts the UPDATE statements that it has committed. Like MySQL, it
// rolls back on a deadlock, and then commits each later statement by itself.
type fake struct {
	// fail, if set, is asked before each step: CONNECT, BEGIN, a statement, ROW, COMMIT,
	// ROLLBACK, and REPLY, which comes once a COMMIT has taken effect.
	fail func(step string) error

	mu      sync.Mutex
	written int
	// Each connection keeps the number of the server that it was made to. All but the primary are read-only.
	primary, dialed int
}

// failing makes a step fail with each of errs in turn, and then succeed.
func failing(step string, errs ...error) *fake {
	return &fake{fail: func(at string) (err error) {
		if strings.HasPrefix(at, step) && len(errs) > 0 {
			err, errs = errs[0], errs[1:]
		}
		return err
	}}
}

func (f *fake) open() *sql.DB { return sql.OpenDB(f) }

func (f *fake) add(writes int) (total int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.written += writes
	return f.written
}

func (f *fake) step(name string) error {
	if f.fail == nil {
		return nil
	}
	return f.fail(name)
}

func (f *fake) Driver() driver.Driver { return nil }

func (f *fake) Connect(context.Context) (driver.Conn, error) {
	f.mu.Lock()
	conn := &fakeConn{db: f, server: f.primary}
	f.dialed++
	f.mu.Unlock()
	return conn, f.step("CONNECT")
}

// failOver leaves the connections that are open on a read-only server.
func (f *fake) failOver() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.primary++
	f.dialed = 0
}

func (c *fakeConn) readOnly() bool {
	c.db.mu.Lock()
	defer c.db.mu.Unlock()
	return c.server != c.db.primary
}

type fakeConn struct {
	db      *fake
	server  int
	inTx    bool
	pending int
}

func (c *fakeConn) step(name string) error {
	err := c.db.step(name)
	if errors.Is(err, errDeadlock) {
		c.inTx, c.pending = false, 0
	}
	return err
}

func (c *fakeConn) Close() error              { return nil }
func (c *fakeConn) Begin() (driver.Tx, error) { return nil, errors.ErrUnsupported }

func (c *fakeConn) Prepare(string) (driver.Stmt, error) {
	return nil, errors.Join(c.step("PREPARE"), errors.ErrUnsupported)
}

func (c *fakeConn) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) {
	err := c.step("BEGIN")
	c.inTx = err == nil
	return c, err
}

func (c *fakeConn) Commit() error {
	defer func() { c.inTx, c.pending = false, 0 }()
	if err := c.step("COMMIT"); err != nil {
		return err
	}
	c.db.add(c.pending)
	return c.step("REPLY")
}

func (c *fakeConn) Rollback() error {
	c.inTx, c.pending = false, 0
	return c.step("ROLLBACK")
}

func (c *fakeConn) ExecContext(_ context.Context, query string, _ []driver.NamedValue) (driver.Result, error) {
	if err := c.step(query); err != nil {
		return nil, err
	}
	if c.readOnly() {
		return nil, errReadOnly
	}
	if c.inTx {
		c.pending++
	} else {
		c.db.add(1)
	}
	return driver.RowsAffected(1), nil
}

// QueryContext gives one row, which holds 100. It gives none if it is asked whether the primary is read-only.
func (c *fakeConn) QueryContext(_ context.Context, query string, _ []driver.NamedValue) (driver.Rows, error) {
	empty := strings.Contains(query, "read_only") && !c.readOnly()
	return &fakeRows{conn: c, read: empty}, c.step(query)
}

type fakeRows struct {
	conn *fakeConn
	read bool
}

func (r *fakeRows) Columns() []string { return []string{"balance"} }
func (r *fakeRows) Close() error      { return nil }

func (r *fakeRows) Next(into []driver.Value) error {
	if r.read {
		return io.EOF
	}
	r.read, into[0] = true, int64(100)
	return r.conn.step("ROW")
}
