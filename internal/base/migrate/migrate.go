// Package migrate numbers the formats of stored data, and runs the steps that lead
// from one to the next. Locks and transactions are left to each kind of database.
package migrate

import (
	"context"
	"fmt"
)

// A Step makes one change to a database of type D.
type Step[D any] func(ctx context.Context, db D) error

// A Migration is the steps that raise the format by one, in order.
type Migration[D any] []Step[D]

// A List holds a database's migrations. The first takes an empty database to format 1.
type List[D any] []Migration[D]

// Format returns the format that the whole list leads to.
func (l List[D]) Format() int { return len(l) }

// Check refuses a format that a newer recrawl wrote.
func (l List[D]) Check(format int) error {
	if format > l.Format() {
		return fmt.Errorf("the data has format %d, and this recrawl reads up to format %d: upgrade recrawl", format, l.Format())
	}
	return nil
}

// Run applies the migrations that follow the format from. After each one it calls
// record with the format that the database has reached.
func (l List[D]) Run(ctx context.Context, db D, from int, record func(format int) error) error {
	if err := l.Check(from); err != nil {
		return err
	}
	if from < 0 {
		return fmt.Errorf("the data has format %d, which no recrawl writes", from)
	}
	for format := from + 1; format <= l.Format(); format++ {
		for _, step := range l[format-1] {
			if err := step(ctx, db); err != nil {
				return fmt.Errorf("upgrade to format %d: %w", format, err)
			}
		}
		if err := record(format); err != nil {
			return err
		}
	}
	return nil
}

// An InUseError says that a migration cannot start while an older recrawl uses the database.
type InUseError struct {
	From, To int
	// User describes who is in the way.
	User string
}

func (e *InUseError) Error() string {
	return fmt.Sprintf("cannot upgrade from format %d to format %d while %s is using it: stop that process, then try again",
		e.From, e.To, e.User)
}
