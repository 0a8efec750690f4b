package source

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/spider"
)

// Hooks run the on_done and on_failed of an SQL source. As a subscriber they
// run only after the commit, and at least once.
type Hooks struct {
	// AwaitSource returns once the query is not being read. A statement that
	// changed a row before then would make it a new task after a kill.
	AwaitSource func(context.Context) error

	open             func() (*sqldb.DB, error)
	onDone, onFailed string
	vars             spider.Fields
}

// A binding is {name}, '{name}' or :name, outside other quotes and not in a :: cast.
var binding = regexp.MustCompile(`'\{([\pL\pN_]+)\}'|'(?:[^']|'')*'|::\w+|\{([\pL\pN_]+)\}|:([\pL_][\pL\pN_]*)`)

// A statement is SQL with placeholders, and the name of each one's value.
type statement struct {
	query string
	names []string
}

// bind replaces each binding by what placeholder gives for it, counting from 1.
func bind(source string, placeholder func(n int) string) statement {
	var names []string
	query := binding.ReplaceAllStringFunc(source, func(found string) string {
		name := strings.Join(binding.FindStringSubmatch(found)[1:], "")
		if name == "" {
			return found // a quoted string or a cast
		}
		names = append(names, name)
		return placeholder(len(names))
	})
	return statement{query: query, names: names}
}

// ownBindings are the names that a signal gives values for.
var ownBindings = []string{"error", "outcome", "batch", "attempts", "url"}

// columns lists the bindings that only the query can give.
func (h *Hooks) columns() []string {
	names := bind(h.onDone+"\n"+h.onFailed, strconv.Itoa).names
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(ownBindings, name) || h.vars.Get(name).Exists() })
}

// MarksDone reports whether there is an on_done, after which the query may no longer give a row.
func (h *Hooks) MarksDone() bool { return h != nil && h.onDone != "" }

// Subscribe implements extensions.Selective.
func (h *Hooks) Subscribe(context.Context, extensions.Stream) (extensions.Subscription, error) {
	return extensions.Subscription{Kinds: []extensions.Kind{extensions.TaskDone, extensions.TaskFailed}}, nil
}

// Receive runs the statements of a delivery in one transaction.
func (h *Hooks) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	if err := h.AwaitSource(ctx); err != nil {
		return err
	}
	db, err := h.open()
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("%w: %w", extensions.ErrUnavailable, db.Explain(err))
	}
	defer func() { _ = tx.Rollback() }()

	hooks := map[extensions.Kind]statement{
		extensions.TaskDone:   bind(h.onDone, db.Placeholder),
		extensions.TaskFailed: bind(h.onFailed, db.Placeholder),
	}
	for _, s := range delivery.Signals {
		hook := hooks[s.Kind]
		if !s.Task.First || hook.query == "" {
			continue
		}
		// A column of the row takes the place of url, batch or attempts, but not of error or outcome.
		fields := h.vars.Merge(spider.NewFields("url", s.Task.URL, "batch", s.Batch, "attempts", s.Task.Attempts))
		fields = fields.Merge(s.Task.Fields)
		fields = fields.Merge(spider.NewFields("error", s.Task.Error, "outcome", s.Task.Outcome))
		var arguments []any
		for _, name := range hook.names {
			arguments = append(arguments, db.Argument(fields.Get(name)))
		}
		if _, err := tx.ExecContext(ctx, hook.query, arguments...); err != nil {
			return db.Explain(err)
		}
	}
	return db.Explain(tx.Commit())
}
