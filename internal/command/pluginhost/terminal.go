package pluginhost

import (
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"
)

// A Terminal is lent to a plugin's debugger, which reads descriptor 3 and writes to 4. The
// plugin's own streams cannot serve: they are its log, and its sign that the host lives.
type Terminal struct {
	In  io.Reader
	Out io.Writer

	inUse atomic.Bool
}

// A loan is the child's ends of a Terminal, and the variable that tells it of them.
type loan struct {
	files []*os.File
	env   []string
}

func (l loan) close() {
	for _, file := range l.files {
		_ = file.Close()
	}
}

// lend gives a command the terminal, which may be nil. Close the loan once the command has started.
func (t *Terminal) lend(cmd *exec.Cmd) (loan, error) {
	if t == nil || runtime.GOOS == "windows" {
		return loan{}, nil
	}
	childIn, toChild, err := os.Pipe()
	if err != nil {
		return loan{}, err
	}
	fromChild, childOut, err := os.Pipe()
	if err != nil {
		loan{files: []*os.File{childIn, toChild}}.close()
		return loan{}, err
	}
	cmd.ExtraFiles = []*os.File{childIn, childOut}
	go t.connect(fromChild, toChild)
	return loan{cmd.ExtraFiles, []string{"RECRAWL_DEBUGGER=1"}}, nil
}

// connect leaves the input alone until a debugger has written something.
func (t *Terminal) connect(fromChild, toChild *os.File) {
	defer loan{files: []*os.File{fromChild, toChild}}.close()
	if _, err := io.CopyN(t.Out, fromChild, 1); err != nil {
		return
	}
	t.inUse.Store(true)
	go func() {
		_, _ = io.Copy(toChild, t.In)
		_ = toChild.Close()
	}()
	_, _ = io.Copy(t.Out, fromChild)
}

// cancelIfHung calls cancel after a wait, unless somebody is debugging by then.
func (s *Spec) cancelIfHung(wait time.Duration, cancel func()) *time.Timer {
	return time.AfterFunc(wait, func() {
		if s.Terminal == nil || !s.Terminal.inUse.Load() {
			cancel()
		}
	})
}
