// Package testenv starts real servers on loopback for tests, from programs on PATH.
package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

const (
	// awaitTimeout is far above any wait of a passing test, even on a loaded machine.
	awaitTimeout    = 90 * time.Second
	maxPollInterval = 100 * time.Millisecond
)

// FreePort chooses among these ports.
const (
	firstPort = 12000
	portCount = 20000
)

// Missing skips a test that lacks something, or fails it if CI is true.
func Missing(t testing.TB, what, install string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing; install it with: %s", what, install)
	}
	t.Skipf("%s is missing; install it with: %s", what, install)
}

// Program returns the path of a program on PATH, or else in a folder that
// matches one of the patterns.
func Program(t testing.TB, name, install string, folders ...string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	for _, folder := range folders {
		if paths, _ := filepath.Glob(filepath.Join(folder, name)); len(paths) > 0 {
			return paths[len(paths)-1]
		}
	}
	Missing(t, name, install)
	return ""
}

// Chromium returns the browser's path.
func Chromium(t testing.TB) string {
	t.Helper()
	return Program(t, "chromium", "apt-get install chromium")
}

// Long skips a long fault test unless RECRAWL_LONG_TESTS is set.
func Long(t testing.TB) {
	t.Helper()
	if os.Getenv("RECRAWL_LONG_TESTS") == "" {
		t.Skip("a long test; set RECRAWL_LONG_TESTS=1 to run it")
	}
}

// Await polls until a condition holds, and fails the test if it never does.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	started := time.Now()
	for !holds() {
		waited := time.Since(started)
		if waited > awaitTimeout {
			t.Fatalf("gave up waiting for %s", what)
		}
		// Polls are frequent at first, so that a short wait stays short.
		time.Sleep(min(waited/4+time.Millisecond, maxPollInterval))
	}
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless got is want. An empty slice or map equals nil.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

// Contains fails the test unless the text of got, an error too, holds every part.
func Contains(t testing.TB, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprint(got); !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

// FreePort returns a loopback port that nothing listens on. It is below the range
// that systems give to clients, so a server can be restarted on it.
func FreePort(t testing.TB) string {
	t.Helper()
	for {
		port := strconv.Itoa(firstPort + rand.IntN(portCount))
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			Check(t, listener.Close())
			return port
		}
	}
}

// Python returns an interpreter that has grpcio, protobuf and parsel.
func Python(t testing.TB) string {
	t.Helper()
	for _, python := range []string{"python3", "/usr/bin/python3"} {
		if err := exec.Command(python, "-c", "import grpc, google.protobuf, parsel").Run(); err == nil {
			return python
		}
	}
	Missing(t, "a Python with grpcio, protobuf and parsel", "apt-get install python3-grpcio python3-protobuf python3-parsel")
	return ""
}

// PythonWith returns an interpreter that can import some modules, such as "pyarrow, openpyxl".
func PythonWith(t testing.TB, modules string) string {
	t.Helper()
	for _, python := range []string{os.Getenv("RECRAWL_TEST_PYTHON"), "python3"} {
		if err := exec.Command(python, "-c", "import "+modules).Run(); err == nil {
			return python
		}
	}
	Missing(t, "a Python with "+modules, "pip, and name it in RECRAWL_TEST_PYTHON")
	return ""
}

// A Buffer may be read while another goroutine writes to it.
type Buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// Alive reports whether a process exists and is not a zombie.
func Alive(pid string) bool {
	state, err := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
	return err == nil && !strings.HasPrefix(strings.TrimSpace(string(state)), "Z")
}
