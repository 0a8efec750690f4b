package source

import (
	"context"
	"errors"
	"slices"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/spider"
)

// checkedRows is how far Check reads.
const checkedRows = 10_000

var errChecked = errors.New("enough rows were checked")

// A Sample is what the start of a source shows.
type Sample struct {
	// BadRow describes the first row that will fail, if any.
	BadRow string
	// Columns names the fields of the tasks. It is nil if the rows that were read cannot tell.
	Columns []string
}

// Check reads the start of a list or file. It leaves alone the sources that need a server.
func (t *Tasks) Check(ctx context.Context) (Sample, error) {
	sample := Sample{Columns: t.Columns}
	if !t.local {
		return sample, nil
	}
	queue := checkingQueue{columns: []string{}}
	err := t.Start(ctx, &queue)
	sample.BadRow = queue.badRow
	isWhole := err == nil
	if errors.Is(err, errChecked) {
		err = nil
	}
	if sample.Columns == nil && err == nil && queue.rows > 0 && (isWhole || !queue.uneven) {
		sample.Columns = queue.columns
	}
	return sample, err
}

// A checkingQueue remembers the first bad task, and stops the source after checkedRows.
type checkingQueue struct {
	rows    int
	badRow  string
	columns []string
	// uneven says that a later row had a field that the first lacked.
	uneven bool
}

func (q *checkingQueue) Add(task spider.Task) error {
	if _, err := spider.NormalizeURL(task.URL); err != nil && task.Invalid == "" {
		task.Invalid = err.Error()
	}
	if task.Invalid != "" && q.badRow == "" {
		q.badRow = task.Row + " will fail: " + task.Invalid
	}
	for name := range task.Fields.All() {
		if !slices.Contains(q.columns, name) {
			q.columns = append(q.columns, name)
			q.uneven = q.rows > 0
		}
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
