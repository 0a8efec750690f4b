package teach

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/command/source"
	"github.com/recrawl/recrawl/spider"
)

// The limits of the examples, far above the few that are needed.
const (
	maxRows  = 1000
	maxPages = 50
)

// Items reads words such as "price=9.90". Names that all come equally often make as many items,
// and a name that comes more often than another is a list.
func Items(words []string) ([]spider.Fields, error) {
	var names []string
	values := map[string][]string{}
	for _, word := range words {
		name, value, isPair := strings.Cut(word, "=")
		name = strings.TrimSpace(name)
		if !isPair || name == "" {
			return nil, fmt.Errorf("%q is not like FIELD=VALUE", word)
		}
		if values[name] == nil {
			names = append(names, name)
		}
		values[name] = append(values[name], value)
	}
	if len(names) == 0 {
		return nil, errors.New("give the values that the page shows, as FIELD=VALUE")
	}
	count := len(values[names[0]])
	if slices.ContainsFunc(names, func(name string) bool { return len(values[name]) != count }) {
		count = 1
	}
	items := make([]spider.Fields, count)
	for i := range items {
		for _, name := range names {
			if own := values[name]; len(own) == count {
				items[i] = items[i].With(name, own[i])
			} else {
				items[i] = items[i].With(name, own)
			}
		}
	}
	return items, nil
}

// ReadExamples reads a file that has a column `url`, and one for each field. Rows with the same URL
// are rows of one list. Known are the spellings that columns take.
func ReadExamples(ctx context.Context, path string, known []string) ([]Example, error) {
	rows, err := source.ReadRows(ctx, path, known, maxRows)
	if err != nil {
		return nil, err
	}
	var examples []Example
	for _, row := range rows {
		item := row.Fields.Without("url")
		if item.Empty() {
			return nil, fmt.Errorf("%s needs a column for each field, beside url", path)
		}
		at := slices.IndexFunc(examples, func(e Example) bool { return e.Task.URL == row.URL })
		if at < 0 {
			at = len(examples)
			examples = append(examples, Example{Task: spider.Task{URL: row.URL}})
		}
		examples[at].Items = append(examples[at].Items, item)
	}
	if len(examples) > maxPages {
		return nil, fmt.Errorf("%s names %d pages, and the limit is %d; three are mostly enough", path, len(examples), maxPages)
	}
	return examples, nil
}
