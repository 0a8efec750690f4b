package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/recrawl/recrawl/internal/base/procgroup"
)

// A Server is a process that ends with its test.
type Server struct {
	// URI reaches the server. For MongoDB, it names the database "test".
	URI     string
	Address string

	t       testing.TB
	dir     string
	args    []string
	process *exec.Cmd
	ended   chan struct{}
}

func newServer(t testing.TB) (s *Server, port string) {
	t.Helper()
	// Not t.TempDir: a server may run as another user, and sockets need short paths.
	dir, err := os.MkdirTemp("", "testenv")
	Check(t, err)
	Check(t, os.Chmod(dir, 0o777))
	port = FreePort(t)
	s = &Server{t: t, dir: dir, Address: "127.0.0.1:" + port}
	t.Cleanup(func() {
		s.Kill()
		_ = os.RemoveAll(dir) // a child may still be dying
	})
	return s, port
}

func (s *Server) run(args ...string) {
	s.t.Helper()
	s.args = args
	s.Start()
}

// Start starts the server again after Kill, with the data that it had.
func (s *Server) Start() {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	Check(s.t, err)
	defer func() { _ = log.Close() }()
	process := exec.Command(s.args[0], s.args[1:]...)
	process.Dir = s.dir
	process.Stdout = log
	process.Stderr = log
	procgroup.Isolate(process)
	Check(s.t, process.Start())
	ended := make(chan struct{})
	s.process = process
	s.ended = ended
	go func() {
		_ = process.Wait() // it is killed
		close(ended)
	}()
	Await(s.t, s.args[0]+" to listen", func() bool {
		select {
		case <-ended:
			said, _ := os.ReadFile(log.Name())
			s.t.Fatalf("%s ended:\n%s", s.args[0], said)
		default:
		}
		conn, err := net.Dial("tcp", s.Address)
		if err != nil {
			return false
		}
		_ = conn.Close()
		return true
	})
}

// Kill ends the server at once, as kill -9 does.
func (s *Server) Kill() {
	if s.process != nil {
		procgroup.Kill(s.process.Process)
		<-s.ended
		s.process = nil
	}
}

// prepare runs a command to its end in the server's folder.
func (s *Server) prepare(args ...string) {
	s.t.Helper()
	command := exec.Command(args[0], args[1:]...)
	command.Dir = s.dir
	if said, err := command.CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", command, err, said)
	}
}

// Redis starts a Redis server.
func Redis(t testing.TB) *Server {
	t.Helper()
	program := Program(t, "redis-server", "apt-get install redis-server")
	s, port := newServer(t)
	s.URI = "redis://" + s.Address
	s.run(program, "--bind", "127.0.0.1", "--port", port, "--save", "")
	return s
}
