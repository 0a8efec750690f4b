package sqlitefile_test

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/recrawl/recrawl/internal/base/migrate"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
	"github.com/recrawl/recrawl/internal/testenv"
)

// These variables make the test binary a child that opens a file. See runChild.
const (
	childPath   = "SQLITEFILE_TEST_PATH"
	childFormat = "SQLITEFILE_TEST_FORMAT"
	childPause  = "SQLITEFILE_TEST_PAUSE"
)

// migrations returns a list of three. Each run of the second adds 1 to every number, and
// it writes more than SQLite's cache holds, so that uncommitted pages reach the disk.
func migrations() sqlitefile.Migrations {
	return sqlitefile.Migrations{
		{sqlitefile.SQL(`CREATE TABLE numbers (n INTEGER, padding BLOB);
			WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 1000)
			INSERT INTO numbers SELECT 0, zeroblob(3000) FROM up`)},
		{pauseAt("start"), sqlitefile.SQL("UPDATE numbers SET n = n + 1, padding = randomblob(3000)"), pauseAt("middle")},
		{sqlitefile.SQL("ALTER TABLE numbers RENAME TO counts"), pauseAt("end")},
	}
}

// pauseAt returns a step at which a child can be told to wait until its input is closed.
func pauseAt(point string) migrate.Step[*sql.Tx] {
	return func(context.Context, *sql.Tx) error {
		if os.Getenv(childPause) == point {
			fmt.Println(point)
			_, _ = io.Copy(io.Discard, os.Stdin)
		}
		return nil
	}
}

func TestMain(m *testing.M) {
	if path := os.Getenv(childPath); path != "" {
		if err := runChild(path); err != nil {
			fmt.Println(err)
		}
		return
	}
	m.Run()
}

// runChild opens the file, prints "open", and keeps the file open until its input is closed.
func runChild(path string) error {
	var format int
	if _, err := fmt.Sscan(os.Getenv(childFormat), &format); err != nil {
		return err
	}
	db, err := sqlitefile.Open(context.Background(), path, migrations()[:format])
	if err != nil {
		return err
	}
	fmt.Println("open")
	_, _ = io.Copy(io.Discard, os.Stdin)
	return db.Close()
}

type child struct {
	command *exec.Cmd
	input   io.Closer
	output  *bufio.Scanner
}

func startChild(t *testing.T, path string, format int, pause string) *child {
	command := exec.Command(os.Args[0])
	command.Env = append(os.Environ(), childPath+"="+path, fmt.Sprint(childFormat, "=", format), childPause+"="+pause)
	input, err := command.StdinPipe()
	testenv.Check(t, err)
	output, err := command.StdoutPipe()
	testenv.Check(t, err)
	testenv.Check(t, command.Start())
	c := &child{command, input, bufio.NewScanner(output)}
	t.Cleanup(c.kill)
	return c
}

func (c *child) readLine() string {
	c.output.Scan()
	return c.output.Text()
}

func (c *child) kill() {
	_ = c.command.Process.Kill()
	_ = c.command.Wait()
}

// query opens a file with some of the migrations, and returns one value.
func query(t *testing.T, path string, format int, statement string) string {
	t.Helper()
	db, err := sqlitefile.Open(t.Context(), path, migrations()[:format])
	testenv.Check(t, err)
	var value string
	testenv.Check(t, db.QueryRowContext(t.Context(), statement).Scan(&value))
	testenv.Check(t, db.Close())
	return value
}

// newFile returns the path of a file in a format. For 0, the file does not exist.
func newFile(t *testing.T, format int) string {
	path := filepath.Join(t.TempDir(), "test.db")
	if format > 0 {
		testenv.Equal(t, query(t, path, format, "PRAGMA journal_mode"), "wal")
	}
	return path
}

func checkMigratedOnce(t *testing.T, path string) {
	t.Helper()
	testenv.Equal(t, query(t, path, 3, "SELECT count(*) || ' ' || sum(n) FROM counts"), "1000 1000")
	testenv.Equal(t, query(t, path, 3, "PRAGMA integrity_check"), "ok")
	_, err := sqlitefile.Open(t.Context(), path, migrations()[:2])
	testenv.Contains(t, err, "test.db", "format 3", "upgrade recrawl")
}

func TestAKilledMigrationLeavesTheFileAsItWas(t *testing.T) {
	t.Parallel()
	for from := range 2 {
		path := newFile(t, from)
		for _, point := range []string{"start", "middle", "end"} {
			migrating := startChild(t, path, 3, point)
			testenv.Equal(t, migrating.readLine(), point)
			migrating.kill()
			if from == 1 {
				testenv.Equal(t, query(t, path, 1, "SELECT sum(n) FROM numbers"), "0")
			}
		}
		checkMigratedOnce(t, path)
	}
}

// These kills also land in the commit and the checkpoint, where no step can pause.
func TestAMigrationSurvivesAKillAtAnyMoment(t *testing.T) {
	t.Parallel()
	for delay := time.Duration(0); delay < 30*time.Millisecond; delay += 4 * time.Millisecond {
		path := newFile(t, 1)
		migrating := startChild(t, path, 3, "end")
		testenv.Equal(t, migrating.readLine(), "end")
		testenv.Check(t, migrating.input.Close())
		time.Sleep(delay)
		migrating.kill()
		checkMigratedOnce(t, path)
	}
}

func TestProcessesThatStartTogetherMigrateOnce(t *testing.T) {
	t.Parallel()
	for from := range 2 {
		path := newFile(t, from)
		var children []*child
		for range 6 {
			children = append(children, startChild(t, path, 3, ""))
		}
		for _, c := range children {
			testenv.Equal(t, c.readLine(), "open")
		}
		checkMigratedOnce(t, path)
	}
}

func TestAnIdleOlderProcessHoldsUpAMigration(t *testing.T) {
	t.Parallel()
	path := newFile(t, 1)
	older := startChild(t, path, 1, "")
	testenv.Equal(t, older.readLine(), "open")
	_, err := sqlitefile.Open(t.Context(), path, migrations())
	testenv.Contains(t, err, "test.db", "from format 1 to format 3", "an older recrawl", "stop that process")
	testenv.Equal(t, query(t, path, 1, "SELECT sum(n) FROM numbers"), "0")

	older.kill()
	checkMigratedOnce(t, path)
}

func TestAnOlderProcessThatStartsDuringAMigrationIsRefused(t *testing.T) {
	t.Parallel()
	path := newFile(t, 1)
	migrating := startChild(t, path, 3, "middle")
	testenv.Equal(t, migrating.readLine(), "middle")
	older := startChild(t, path, 1, "")
	time.Sleep(200 * time.Millisecond) // for it to reach the file; the result is the same if it has not
	testenv.Check(t, migrating.input.Close())
	testenv.Equal(t, migrating.readLine(), "open")
	testenv.Contains(t, older.readLine(), "format 3", "upgrade recrawl")
}

func TestAFailedStepUndoesTheOthers(t *testing.T) {
	t.Parallel()
	path := newFile(t, 1)
	fail := func(context.Context, *sql.Tx) error { return errors.New("bad row") }
	_, err := sqlitefile.Open(t.Context(), path, append(migrations(), migrate.Migration[*sql.Tx]{fail}))
	testenv.Contains(t, err, "upgrade to format 4: bad row")
	testenv.Equal(t, query(t, path, 1, "SELECT sum(n) FROM numbers"), "0")
}
