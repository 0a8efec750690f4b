//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/recrawl/recrawl/internal/testenv"
)

// These tests run the real binary, as a user would. TestMain builds it, and the examples, in this folder.
var programs string

const root = "../.."

func TestMain(m *testing.M) {
	var err error
	if programs, err = os.MkdirTemp("", "recrawl-test"); err != nil {
		panic(err)
	}
	if said, err := exec.Command("go", "build", "-pgo=off", "-o", programs, ".", root+"/examples/...").CombinedOutput(); err != nil {
		panic(string(said))
	}
	status := m.Run()
	if err := os.RemoveAll(programs); err != nil {
		panic(err)
	}
	os.Exit(status)
}

// A project is a user's folder.
type project struct {
	*testing.T
	dir  string
	env  []string
	site string // stands for SITE in what is written
}

func newProject(t *testing.T, site, config string) *project {
	p := &project{T: t, dir: t.TempDir(), site: site}
	if config != "" {
		p.write("config.toml", config)
	}
	return p
}

func (p *project) write(name, content string) {
	p.Helper()
	testenv.Check(p, os.WriteFile(filepath.Join(p.dir, name), []byte(strings.ReplaceAll(content, "SITE", p.site)), 0o600))
}

func (p *project) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(p.dir, name))
	return string(content)
}

// A process is killed at the end of its test, if it is still there.
type process struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr testenv.Buffer
	ended          chan struct{}
}

func (p *project) start(args string) *process {
	p.Helper()
	return p.startCommand(filepath.Join(programs, "recrawl"), strings.Fields(args)...)
}

func (p *project) startCommand(name string, args ...string) *process {
	p.Helper()
	r := &process{t: p.T, command: exec.Command(name, args...), ended: make(chan struct{})}
	r.command.Dir = p.dir
	r.command.Env = append(os.Environ(), p.env...)
	r.command.Stdout = &r.stdout
	r.command.Stderr = &r.stderr
	testenv.Check(p, r.command.Start())
	go func() {
		_ = r.command.Wait() // its status is asked for later
		close(r.ended)
	}()
	p.Cleanup(r.kill)
	return r
}

func (r *process) signal(signal syscall.Signal) { _ = r.command.Process.Signal(signal) } // it may have ended

func (r *process) kill() {
	r.signal(syscall.SIGKILL)
	<-r.ended
}

func (r *process) hasEnded() bool {
	select {
	case <-r.ended:
		return true
	default:
		return false
	}
}

// wait checks the exit status, and returns standard output followed by standard error.
func (r *process) wait(status int) string {
	r.t.Helper()
	select {
	case <-r.ended:
	case <-time.After(4 * time.Minute):
		r.signal(syscall.SIGQUIT)
		<-r.ended
	}
	said := r.stdout.String() + r.stderr.String()
	if got := r.command.ProcessState.ExitCode(); got != status {
		r.t.Fatalf("%s: exit status %d, not %d:\n%s", r.command, got, status, said)
	}
	return said
}

func (r *process) awaitLog(text string) {
	r.t.Helper()
	testenv.Await(r.t, text, func() bool { return strings.Contains(r.stderr.String(), text) || r.hasEnded() })
	testenv.Contains(r.t, r.stderr.String(), text)
}

func (p *project) run(status int, args string) string {
	p.Helper()
	return p.start(args).wait(status)
}

// rows runs a listing, and gives the named values of each row joined by spaces.
func (p *project) rows(args string, names ...string) (rows []string) {
	p.Helper()
	r := p.start(args + " --format json")
	r.wait(0)
	var objects []map[string]any
	decoder := json.NewDecoder(strings.NewReader(r.stdout.String()))
	decoder.UseNumber()
	testenv.Check(p, decoder.Decode(&objects))
	for _, object := range objects {
		var values []string
		for _, name := range names {
			values = append(values, strings.ReplaceAll(fmt.Sprint(object[name]), p.site+"/", "/"))
		}
		rows = append(rows, strings.Join(values, " "))
	}
	return rows
}

func (p *project) awaitRows(args, name string, want ...string) {
	p.Helper()
	testenv.Await(p, fmt.Sprint(args, " to give ", want), func() bool { return strings.Join(p.rows(args, name), "\n") == strings.Join(want, "\n") })
}

// quietZone returns a timezone key under which it is about noon, so that no test runs across midnight.
func quietZone() string {
	return fmt.Sprintf("timezone = 'Etc/GMT%+d'\n", time.Now().UTC().Hour()-12)
}

// example returns a file of the examples, with SITE for its addresses.
func example(t *testing.T, path string) string {
	content, err := os.ReadFile(filepath.Join(root, "examples", path))
	testenv.Check(t, err)
	return strings.NewReplacer("http://127.0.0.1:8781", "SITE", "http://127.0.0.1:8782", "SITE").Replace(string(content))
}
