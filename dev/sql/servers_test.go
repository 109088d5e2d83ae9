//go:build unix

// Package sql_test runs ebbsql against real PostgreSQL and MariaDB servers.
package sql_test

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/dev/internal/need"
	"github.com/ebbretry/ebb/dev/internal/rig"
	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
)

// A server is a database process on loopback, with its data in a folder of its own.
type server struct {
	dir, address string
	owner        *syscall.Credential
	command      []string
	shutdown     syscall.Signal // which does not wait for clients to leave
	process      *exec.Cmd
}

// A database is a server as one driver sees it.
type database struct {
	*server
	driver string
}

// eachDatabase runs a test with each driver.
func eachDatabase(t *testing.T, test func(*testing.T, database)) {
	t.Run("PostgreSQL with pgx", func(t *testing.T) { test(t, database{postgres(t), "pgx"}) })
	t.Run("PostgreSQL with pq", func(t *testing.T) { test(t, database{postgres(t), "postgres"}) })
	t.Run("MariaDB", func(t *testing.T) { test(t, database{mariaDB(t), "mysql"}) })
}

func newServer(t *testing.T) (s *server, port string) {
	dir, err := os.MkdirTemp("", "ebbsql") // t.TempDir's parent is closed to other users
	rig.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	defer listener.Close()
	s = &server{dir: dir, address: listener.Addr().String()}
	if os.Geteuid() == 0 { // neither server runs as root
		nobody, err := user.Lookup("nobody")
		rig.Must(t, err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		rig.Must(t, os.Chown(dir, uid, gid))
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	_, port, _ = net.SplitHostPort(s.address)
	return s, port
}

func postgres(t *testing.T) *server {
	bin := "" // Debian keeps these programs off PATH
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		bin = filepath.Dir(found[len(found)-1])
	}
	need.Program(t, filepath.Join(bin, "initdb"))
	s, port := newServer(t)
	s.prepare(t, filepath.Join(bin, "initdb"), "-D", "data", "-U", "ebb", "-A", "trust", "--no-sync", "--no-locale")
	s.command = []string{
		filepath.Join(bin, "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "",
		"-c", "fsync=off", "-c", "deadlock_timeout=20ms", "-c", "max_connections=30",
	}
	s.shutdown = syscall.SIGINT
	s.serve(t, "pgx")
	return s
}

// standbyOf is a PostgreSQL server that follows primary, as a primary does once a failover has demoted it.
func standbyOf(t *testing.T, primary *server) *server {
	s, port := newServer(t)
	_, primaryPort, _ := net.SplitHostPort(primary.address)
	backup := filepath.Join(filepath.Dir(primary.command[0]), "pg_basebackup")
	s.prepare(t, backup, "-h", "127.0.0.1", "-p", primaryPort, "-U", "ebb", "-D", "data", "-R", "-N", "-c", "fast")
	s.command = append(slices.Clone(primary.command), "-p", port)
	s.shutdown = primary.shutdown
	s.serve(t, "pgx")
	return s
}

func mariaDB(t *testing.T) *server {
	need.Program(t, "mariadbd")
	s, port := newServer(t)
	// With no grant tables an empty folder will do, and its one subfolder is a database.
	s.prepare(t, "mkdir", "-p", "data/ebb")
	s.serveMariaDB(t, port, "--skip-grant-tables")
	return s
}

// readOnlyMariaDB has an empty ledger. It needs grant tables, since --read-only does not bind a superuser.
// mariadb-install-db would make them, but it needs the client's package, so the server runs its script directly.
func readOnlyMariaDB(t *testing.T) *server {
	found, _ := filepath.Glob("/usr/share/m*/m*_system_tables.sql")
	if len(found) == 0 {
		t.Fatal("MariaDB's script for its system tables is missing")
	}
	systemTables, err := os.ReadFile(found[0])
	rig.Must(t, err)
	s, port := newServer(t)
	script := func(name, text string) string {
		path := filepath.Join(s.dir, name)
		rig.Must(t, os.WriteFile(path, []byte(text), 0o644))
		return path
	}
	s.prepare(t, "mkdir", "-p", "data/ebb", "data/mysql")
	script("system.sql", "USE mysql;\n"+string(systemTables))
	s.prepare(t, "sh", "-c", `mariadbd --no-defaults --bootstrap --datadir="$PWD/data" `+
		"--innodb-log-file-size=8M --innodb-flush-log-at-trx-commit=2 < system.sql")
	const setUp = "CREATE TABLE ebb.ledger (entry int);\nCREATE USER ebb;\nGRANT SELECT, INSERT ON ebb.* TO ebb;\n"
	s.serveMariaDB(t, port, "--read-only", "--init-file="+script("init.sql", setUp))
	return s
}

func (s *server) serveMariaDB(t *testing.T, port string, options ...string) {
	s.command = append([]string{
		"mariadbd", "--no-defaults", "--datadir=" + s.dir + "/data", "--socket=" + s.dir + "/socket",
		"--bind-address=127.0.0.1", "--port=" + port, "--skip-name-resolve", "--max-connections=30",
		"--innodb-log-file-size=8M", "--innodb-buffer-pool-size=16M", "--innodb-flush-log-at-trx-commit=2",
	}, options...)
	s.shutdown = syscall.SIGTERM
	rig.Must(t, mysql.SetLogger(&mysql.NopLogger{}))
	s.serve(t, "mysql")
}

func (s *server) cmd(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

func (s *server) prepare(t *testing.T, args ...string) {
	if out, err := s.cmd(args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", args[0], err, out)
	}
}

// serve starts the server, waits until it answers, and stops it when the test ends.
func (s *server) serve(t *testing.T, driver string) {
	s.start(t)
	t.Cleanup(s.stop)
	r := &ebb.Retrier{
		Policy: ebb.Policy{
			Base: 20 * time.Millisecond, Cap: 200 * time.Millisecond, Attempts: ebb.Unlimited, Within: time.Minute,
			Budget: ebb.NoBudget,
		},
	}
	db := database{s, driver}.open(t)
	defer db.Close()
	if err := r.Do(t.Context(), db.PingContext); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		t.Fatalf("%v\n%s", err, log)
	}
}

func (s *server) start(t *testing.T) {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	rig.Must(t, err)
	defer log.Close()
	s.process = s.cmd(s.command...)
	s.process.Stderr = log
	rig.Must(t, s.process.Start())
}

func (s *server) stop() {
	if s.process.Process != nil {
		_ = s.process.Process.Signal(s.shutdown)
		_ = s.process.Wait()
	}
}

func (d database) open(t *testing.T) *sql.DB { return d.openAt(t, d.address) }

func (d database) openAt(t *testing.T, address string) *sql.DB {
	return d.openSource(t, d.source(address))
}

// source is the driver's name for the database at address.
func (d database) source(address string) string {
	return fmt.Sprintf(d.pick("postgres://ebb@%s/postgres?sslmode=disable", "ebb@tcp(%s)/ebb"), address)
}

func (d database) openSource(t *testing.T, source string) *sql.DB {
	db, err := sql.Open(d.driver, source)
	rig.Must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func (d database) pick(postgres, mariaDB string) string {
	if d.driver == "mysql" {
		return mariaDB
	}
	return postgres
}

// fresh opens the database with two accounts of 100 each, and an empty ledger that allows duplicates.
func (d database) fresh(t *testing.T) *sql.DB {
	db := d.open(t)
	for _, statement := range []string{
		"DROP TABLE IF EXISTS accounts, ledger",
		"CREATE TABLE accounts (id int PRIMARY KEY, balance int)",
		"CREATE TABLE ledger (entry int)",
		"INSERT INTO accounts VALUES (1, 100), (2, 100)",
	} {
		rig.Must(t, execute(t.Context(), db, statement))
	}
	return db
}

type executor interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
}

// execute stops at the first statement that fails.
func execute(ctx context.Context, on executor, statements ...string) error {
	for _, statement := range statements {
		if _, err := on.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func wantNumber(t *testing.T, db *sql.DB, query string, want int) {
	t.Helper()
	var got int
	rig.Must(t, db.QueryRowContext(t.Context(), query).Scan(&got))
	if got != want {
		t.Errorf("%s gives %d, want %d", query, got, want)
	}
}
