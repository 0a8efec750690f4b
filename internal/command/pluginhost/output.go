package pluginhost

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"

	"github.com/rs/zerolog"
)

const (
	maxLogLine = 64 << 10
	// The error of a failed start quotes this many of the last lines of standard error, each cut to this length.
	stderrTailLines = 8
	maxTailLine     = 500
)

// handshakeLine matches go-plugin's handshake. Its group is the version of recrawl's protocol.
var handshakeLine = regexp.MustCompile(`\d+\|(\d+)\|(?:unix|tcp)\|[^|]+\|grpc\S*$`)

// eachLine visits every line that is not blank, cut short at maxLogLine.
func eachLine(from io.Reader, visit func([]byte)) {
	lines := bufio.NewReaderSize(from, maxLogLine)
	continued := false
	for {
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

// readStdout passes the first handshake to go-plugin, and logs every other line.
func (c *child) readStdout(line []byte, handshake io.Writer) {
	c.mu.Lock()
	var match [][]byte
	if c.version == "" {
		match = handshakeLine.FindSubmatch(line)
	}
	if match != nil {
		c.version = string(match[1])
	}
	c.mu.Unlock()
	if match == nil {
		c.logLine(line, zerolog.InfoLevel)
		return
	}
	_, _ = fmt.Fprintf(handshake, "%s\n", match[0]) // This fails only once the plugin is given up.
}

// readStderr logs a line, and keeps it among the last few.
func (c *child) readStderr(line []byte) {
	c.mu.Lock()
	if len(c.stderrTail) == stderrTailLines {
		c.stderrTail = c.stderrTail[1:]
	}
	c.stderrTail = append(c.stderrTail, string(line[:min(len(line), maxTailLine)]))
	c.mu.Unlock()
	c.logLine(line, zerolog.WarnLevel)
}

// logLine writes a line of the plugin's output to recrawl's log. A line in
// zerolog's JSON keeps its own level and fields.
func (c *child) logLine(line []byte, defaultLevel zerolog.Level) {
	message, fields, isJSON := parseLogLine(line)
	if !isJSON {
		c.log.WithLevel(defaultLevel).Msg(string(line))
		return
	}
	event := c.log.WithLevel(parseLevel(fields["level"], defaultLevel))
	for name, value := range fields {
		switch name {
		case "message", "level", "time", "plugin": // The host's logger writes these itself.
		default:
			event.RawJSON(name, value)
		}
	}
	event.Msg(message)
}

// parseLogLine reads a JSON object that has a message.
func parseLogLine(line []byte) (message string, fields map[string]json.RawMessage, ok bool) {
	if err := json.Unmarshal(line, &fields); err != nil {
		return "", nil, false
	}
	err := json.Unmarshal(fields["message"], &message)
	return message, fields, err == nil
}

// parseLevel reads the name of a level. A plugin's line is at most an error in the host's log.
func parseLevel(raw json.RawMessage, defaultLevel zerolog.Level) zerolog.Level {
	var name string
	if err := json.Unmarshal(raw, &name); err != nil || name == "" {
		return defaultLevel
	}
	level, err := zerolog.ParseLevel(name)
	if err != nil {
		return defaultLevel
	}
	return min(level, zerolog.ErrorLevel)
}
