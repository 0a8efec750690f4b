package pluginhost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/internal/base/procgroup"
)

// outputWait is how long a grandchild may hold the output streams open after the plugin has ended.
const outputWait = 200 * time.Millisecond

// A child is the process of a plugin, as go-plugin's runner.Runner. It shows
// go-plugin the handshake line and nothing else, since a stray or long line on
// either stream would fail, block or panic it.
type child struct {
	cmd *exec.Cmd
	log zerolog.Logger

	handshake *io.PipeReader
	exited    chan struct{}
	exitErr   error // set before exited is closed

	mu         sync.Mutex
	version    string // of the protocol, as the handshake gave it
	stderrTail []string
	killed     bool
}

func (c *child) Start(context.Context) error {
	// Nothing is written to standard input. The plugin ends when it closes, as it does when the host dies.
	if _, err := c.cmd.StdinPipe(); err != nil {
		return err
	}
	var handshake *io.PipeWriter
	c.handshake, handshake = io.Pipe()
	stdout, stdoutWriter := io.Pipe()
	stderr, stderrWriter := io.Pipe()
	c.cmd.Stdout = stdoutWriter
	c.cmd.Stderr = stderrWriter
	c.cmd.WaitDelay = outputWait
	procgroup.Isolate(c.cmd)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.killed {
		return context.Canceled
	}
	if err := c.cmd.Start(); err != nil {
		return err
	}

	var reading sync.WaitGroup
	reading.Go(func() { eachLine(stdout, func(line []byte) { c.readStdout(line, handshake) }) })
	reading.Go(func() { eachLine(stderr, c.readStderr) })
	go func() {
		c.exitErr = c.cmd.Wait()
		procgroup.Kill(c.cmd.Process)
		_ = stdoutWriter.Close()
		_ = stderrWriter.Close()
		reading.Wait()
		_ = handshake.Close()
		close(c.exited)
	}()
	return nil
}

// explain says why a start failed, once the process has ended.
func (c *child) explain(cause error) error {
	if c.cmd.Process == nil {
		return cause
	}
	<-c.exited
	c.mu.Lock()
	defer c.mu.Unlock()
	said := ""
	if len(c.stderrTail) > 0 {
		said = "; it said:\n" + strings.Join(c.stderrTail, "\n")
	}
	switch {
	case c.version != "" && c.version != protocolVersion:
		return fmt.Errorf("it speaks protocol version %s, and this recrawl speaks %s: use the SDK of this recrawl",
			c.version, protocolVersion)
	case c.version != "":
		return cause
	case strings.Contains(cause.Error(), "timeout"):
		return errors.New("it did not call the SDK's serve function in time" + said)
	default:
		return fmt.Errorf("it ended (%s) before it called the SDK's serve function%s", c.cmd.ProcessState, said)
	}
}

func (c *child) Wait(context.Context) error {
	<-c.exited
	return c.exitErr
}

func (c *child) Kill(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.killed = true
	if c.cmd.Process != nil && !c.hasExited() {
		procgroup.Kill(c.cmd.Process)
	}
	return nil
}

func (c *child) hasExited() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

func (c *child) ID() string {
	if c.cmd.Process == nil {
		return ""
	}
	return strconv.Itoa(c.cmd.Process.Pid)
}

func (c *child) Name() string                    { return c.cmd.Path }
func (c *child) Diagnose(context.Context) string { return "" }
func (c *child) Stdout() io.ReadCloser           { return c.handshake }
func (c *child) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }

func (c *child) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (c *child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
