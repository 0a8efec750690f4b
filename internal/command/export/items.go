package export

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/spider"
)

// maxColumns is what a spreadsheet holds.
const maxColumns = 16384

// ownColumns follow an item's fields.
var ownColumns = []string{"_key", "_source", "_url", "_batch", "_scraped_at"}

// Items selects items of a batch.
type Items struct {
	Store batch.Store
	Batch int       // or state.Cumulative
	Page  string    // only those of this page rule
	Since time.Time // only those scraped from then on
	// Order lists the fields whose columns come first.
	Order []string
	Zone  *time.Location
}

func (s *Items) all(ctx context.Context) iter.Seq2[batch.Item, error] {
	return func(yield func(batch.Item, error) bool) {
		for item, err := range batch.Items(ctx, s.Store, s.Batch, "") {
			wanted := (s.Page == "" || item.Page == s.Page) && !item.ScrapedAt.Before(s.Since)
			if (err != nil || wanted) && !yield(item, err) {
				return
			}
		}
	}
}

// Write writes the items and counts them. A format with columns reads them
// twice, so that a field which only the last item has still gets one.
func (s *Items) Write(ctx context.Context, format string, to io.Writer) (count int, err error) {
	var columns []string
	if format != JSONLines && format != JSON {
		if columns, err = s.columns(ctx); err != nil {
			return 0, err
		}
	}
	var row []byte
	err = WriteAll(NewWriter(format, to, columns), s.all(ctx), func(item *batch.Item) spider.Fields {
		row, count = s.AppendRow(row[:0], item), count+1
		return spider.Fields(row)
	})
	return count, err
}

// AppendRow appends an item as a JSON object.
func (s *Items) AppendRow(row []byte, item *batch.Item) []byte {
	fields := item.Fields
	if strings.Contains(string(fields), `"_`) {
		fields = fields.Without(ownColumns...)
	}
	if row = append(row, strings.TrimSuffix(fields.JSON(), "}")...); !fields.Empty() {
		row = append(row, ',')
	}
	row = spider.AppendJSON(append(row, `"_key":`...), item.Key)
	row = spider.AppendJSON(append(row, `,"_source":`...), item.Source)
	row = spider.AppendJSON(append(row, `,"_url":`...), item.URL)
	row = strconv.AppendInt(append(row, `,"_batch":`...), int64(item.Batch), 10)
	row = item.ScrapedAt.In(s.Zone).AppendFormat(append(row, `,"_scraped_at":"`...), time.RFC3339)
	return append(row, `"}`...)
}

func (s *Items) columns(ctx context.Context) ([]string, error) {
	var columns []string
	seen := map[string]bool{}
	for item, err := range s.all(ctx) {
		if err != nil {
			return nil, err
		}
		for name := range item.Fields.All() {
			if !seen[name] && !slices.Contains(ownColumns, name) {
				name = strings.Clone(name)
				seen[name], columns = true, append(columns, name)
			}
		}
		if len(columns)+len(ownColumns) > maxColumns {
			return nil, fmt.Errorf("the items have more than %d different fields; export them as jsonl", maxColumns-len(ownColumns))
		}
	}
	if len(columns) == 0 {
		columns = slices.Clone(s.Order)
	}
	rank := func(name string) uint { return uint(slices.Index(s.Order, name)) } // -1 goes last
	slices.SortStableFunc(columns, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	return append(columns, ownColumns...), nil
}
