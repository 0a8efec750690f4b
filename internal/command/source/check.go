package source

import (
	"context"
	"errors"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/spider"
)

// checkedRows is how far Check reads.
const checkedRows = 10_000

var errChecked = errors.New("enough rows were checked")

// Check reads the start of a list or file, and describes its first bad row, if
// any. It leaves alone the sources that need a server.
func (t *Tasks) Check(ctx context.Context) (badRow string, err error) {
	if !t.local {
		return "", nil
	}
	var queue checkingQueue
	if err = t.Start(ctx, &queue); errors.Is(err, errChecked) {
		err = nil
	}
	return queue.badRow, err
}

// A checkingQueue remembers the first bad task, and stops the source after checkedRows.
type checkingQueue struct {
	rows   int
	badRow string
}

func (q *checkingQueue) Add(task spider.Task) error {
	if _, err := spider.NormalizeURL(task.URL); err != nil && task.Invalid == "" {
		task.Invalid = err.Error()
	}
	if task.Invalid != "" && q.badRow == "" {
		q.badRow = task.Row + " will fail: " + task.Invalid
	}
	q.rows++
	if q.rows == checkedRows {
		return errChecked
	}
	return nil
}

func (q *checkingQueue) Flush() error { return nil }

// FromFields returns the task of a row with these fields, if they are enough for one.
func (t *Tasks) FromFields(fields spider.Fields) (task spider.Task, ok bool) {
	task, err := t.request.Task(template.In("", fields), fields.Text("url"))
	task.Fields = fields
	return task, err == nil && task.URL != ""
}
