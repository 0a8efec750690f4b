package pluginhost

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/internal/base/procgroup"
)

const (
	maxLogLine = 64 << 10
	// lastWords is how many lines of standard error explain a failed start.
	lastWords = 8
)

var handshakeLine = regexp.MustCompile(`\d+\|(\d+)\|(?:unix|tcp)\|[^|]+\|grpc\S*$`)

// A child is the process of a plugin, as go-plugin's runner.Runner. It shows
// go-plugin the handshake line and nothing else, since a stray or long line on
// either stream would fail, block or panic it.
type child struct {
	cmd *exec.Cmd
	log zerolog.Logger

	handshake *io.PipeReader
	exited    chan struct{}
	exit      error

	mu      sync.Mutex
	version string // of the protocol, as the handshake gave it
	stderr  []string
	killed  bool
}

func (c *child) Start(context.Context) error {
	// The lifeline is never written to. The plugin ends when it is closed.
	if _, err := c.cmd.StdinPipe(); err != nil {
		return err
	}
	var handshake *io.PipeWriter
	c.handshake, handshake = io.Pipe()
	stdout, stdoutWriter := io.Pipe()
	stderr, stderrWriter := io.Pipe()
	c.cmd.Stdout, c.cmd.Stderr = stdoutWriter, stderrWriter
	c.cmd.WaitDelay = 200 * time.Millisecond // for a grandchild that holds them open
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
		c.exit = c.cmd.Wait()
		procgroup.Kill(c.cmd.Process)
		_, _ = stdoutWriter.Close(), stderrWriter.Close()
		reading.Wait()
		_ = handshake.Close()
		close(c.exited)
	}()
	return nil
}

// eachLine cuts a line short at maxLogLine.
func eachLine(from io.Reader, visit func([]byte)) {
	lines := bufio.NewReaderSize(from, maxLogLine)
	for continued := false; ; {
		line, more, err := lines.ReadLine()
		if err != nil {
			return
		}
		if !continued && len(bytes.TrimSpace(line)) > 0 {
			visit(line)
		}
		continued = more
	}
}

func (c *child) readStdout(line []byte, handshake io.Writer) {
	c.mu.Lock()
	var match [][]byte
	if c.version == "" {
		if match = handshakeLine.FindSubmatch(line); match != nil {
			c.version = string(match[1])
		}
	}
	c.mu.Unlock()
	if match != nil {
		_, _ = fmt.Fprintf(handshake, "%s\n", match[0]) // fails only once the plugin is given up
	} else {
		c.relay(line, zerolog.InfoLevel)
	}
}

func (c *child) readStderr(line []byte) {
	c.mu.Lock()
	c.stderr = append(c.stderr[max(0, len(c.stderr)+1-lastWords):], string(line[:min(len(line), 500)]))
	c.mu.Unlock()
	c.relay(line, zerolog.WarnLevel)
}

// relay keeps the level and fields of a line in zerolog's JSON.
func (c *child) relay(line []byte, level zerolog.Level) {
	var fields map[string]json.RawMessage
	var message, named string
	if json.Unmarshal(line, &fields) != nil || json.Unmarshal(fields["message"], &message) != nil {
		c.log.WithLevel(level).Msg(string(line))
		return
	}
	if json.Unmarshal(fields["level"], &named) == nil {
		if parsed, err := zerolog.ParseLevel(named); err == nil && named != "" {
			level = min(parsed, zerolog.ErrorLevel)
		}
	}
	event := c.log.WithLevel(level)
	for name, value := range fields {
		if name != "message" && name != "level" && name != "time" && name != "plugin" {
			event.RawJSON(name, value)
		}
	}
	event.Msg(message)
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
	if len(c.stderr) > 0 {
		said = "; it said:\n" + strings.Join(c.stderr, "\n")
	}
	switch {
	case c.version != "" && c.version != protocolVersion:
		return fmt.Errorf("it speaks protocol version %s, and this recrawl speaks %s: use the SDK of this recrawl", c.version, protocolVersion)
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
	return c.exit
}

func (c *child) Kill(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.killed = true
	select {
	case <-c.exited:
	default:
		if c.cmd.Process != nil {
			procgroup.Kill(c.cmd.Process)
		}
	}
	return nil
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

// inheritedVariable matches what programs need to start and reach the network.
// The rest of the environment may hold other plugins' secrets.
var inheritedVariable = regexp.MustCompile(`(?i)^(PATH|PATHEXT|HOME|USER|LOGNAME|SHELL|LANG|LC_\w+|TZ|ZONEINFO|TMPDIR|TEMP|TMP|XDG_\w+|` +
	`SYSTEMROOT|COMSPEC|USERPROFILE|APPDATA|LOCALAPPDATA|SSL_CERT_(FILE|DIR)|(HTTPS?|NO|ALL)_PROXY|(DY)?LD_LIBRARY_PATH|` +
	`PYTHON\w+|PYENV_\w+|VIRTUAL_ENV|CONDA_PREFIX|JAVA_HOME|NODE_PATH|CGO_ENABLED|` +
	`GO(ROOT|PATH|CACHE|MODCACHE|FLAGS|PROXY|PRIVATE|NOSUMDB|SUMDB|TOOLCHAIN|WORK|MAXPROCS|GC|MEMLIMIT|COVERDIR|RACE))=`)

func inheritedEnvironment() (environment []string) {
	for _, variable := range os.Environ() {
		if inheritedVariable.MatchString(variable) {
			environment = append(environment, variable)
		}
	}
	return environment
}
