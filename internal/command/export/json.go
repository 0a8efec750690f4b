package export

import (
	"bufio"

	"github.com/recrawl/recrawl/spider"
)

// A jsonWriter writes one row on each line, as JSON Lines or as a JSON array.
type jsonWriter struct {
	to      *bufio.Writer
	isArray bool
	started bool
}

func (w *jsonWriter) Write(row spider.Fields) error {
	var before, after string
	switch {
	case !w.isArray:
		after = "\n"
	case w.started:
		before = ",\n"
	default:
		before = "[\n"
	}
	w.started = true
	// A bufio.Writer keeps its first error.
	_, _ = w.to.WriteString(before)
	_, _ = w.to.WriteString(row.JSON())
	_, err := w.to.WriteString(after)
	return err
}

func (w *jsonWriter) Close() error {
	if w.isArray && w.started {
		_, _ = w.to.WriteString("\n]\n")
	} else if w.isArray {
		_, _ = w.to.WriteString("[]\n")
	}
	return w.to.Flush()
}
