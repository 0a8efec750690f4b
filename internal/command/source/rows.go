package source

import (
	"context"
	"fmt"
	"strings"

	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// ReadRows reads a file as a task file is read, and returns a task for each row. Names are
// spellings that its columns take. A bad row is an error.
func ReadRows(ctx context.Context, path string, names []string, limit int) ([]spider.Task, error) {
	_, root, err := strict.Parse("rows", []byte("file = "+strict.Quote(strings.ReplaceAll(path, "${", "$${"))))
	if err != nil {
		return nil, err
	}
	tasks := Compile(root.Value, nil)
	tasks.Mentioned = names
	rows := &rowList{limit: limit}
	err = tasks.Start(ctx, rows)
	return rows.tasks, err
}

// A rowList is a queue that only gathers.
type rowList struct {
	tasks []spider.Task
	limit int
}

func (l *rowList) Add(task spider.Task) error {
	if task.Invalid != "" {
		return fmt.Errorf("%s: %s", task.Row, task.Invalid)
	}
	if len(l.tasks) == l.limit {
		return fmt.Errorf("there are more than %d rows", l.limit)
	}
	l.tasks = append(l.tasks, task)
	return nil
}

func (l *rowList) Flush() error { return nil }
