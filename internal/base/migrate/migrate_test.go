package migrate_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/recrawl/recrawl/internal/base/migrate"
	"github.com/recrawl/recrawl/internal/testenv"
)

func note(name string) migrate.Step[*[]string] {
	return func(_ context.Context, log *[]string) error {
		*log = append(*log, name)
		return nil
	}
}

func fail(context.Context, *[]string) error { return errors.New("disk full") }

func TestRun(t *testing.T) {
	whole := migrate.List[*[]string]{{note("a"), note("b")}, {}, {note("c")}}
	broken := migrate.List[*[]string]{{note("a")}, {fail, note("b")}, {note("c")}}
	for _, c := range []struct {
		list migrate.List[*[]string]
		from int
		want []string
		err  string
	}{
		{whole, 0, []string{"a", "b", "1", "2", "c", "3"}, "<nil>"},
		{whole, 2, []string{"c", "3"}, "<nil>"},
		{whole, 3, nil, "<nil>"},
		{whole, 4, nil, "has format 4, and this recrawl reads up to format 3: upgrade recrawl"},
		{whole, -1, nil, "no recrawl writes"},
		{broken, 0, []string{"a", "1"}, "upgrade to format 2: disk full"},
	} {
		var log []string
		err := c.list.Run(t.Context(), &log, c.from, func(format int) error {
			log = append(log, fmt.Sprint(format))
			return nil
		})
		testenv.Equal(t, log, c.want)
		testenv.Contains(t, fmt.Sprint(err), c.err)
	}
}
