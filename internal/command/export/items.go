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

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/spider"
)

// maxColumns is how many columns a spreadsheet can hold.
const maxColumns = 16384

// metadataColumns are what recrawl records about an item. They follow its fields.
var metadataColumns = []string{"_key", "_source", "_url", "_batch", "_scraped_at"}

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

// all yields the selected items, and any error in reading them.
func (s *Items) all(ctx context.Context) iter.Seq2[batch.Item, error] {
	return func(yield func(batch.Item, error) bool) {
		for item, err := range batch.Items(ctx, s.Store, s.Batch, "") {
			pageMatches := s.Page == "" || item.Page == s.Page
			wanted := pageMatches && !item.ScrapedAt.Before(s.Since)
			if err == nil && !wanted {
				continue
			}
			if !yield(item, err) {
				return
			}
		}
	}
}

// Write writes the items and counts them. A format with columns reads them
// twice, so that a field which only the last item has still gets one.
func (s *Items) Write(ctx context.Context, format string, to io.Writer) (count int, err error) {
	writer, err := s.writer(ctx, format, to)
	if err != nil {
		return 0, err
	}
	var row []byte
	err = WriteAll(writer, s.all(ctx), func(item *batch.Item) spider.Fields {
		row = s.AppendRow(row[:0], item)
		count++
		return spider.Fields(row)
	})
	return count, err
}

func (s *Items) writer(ctx context.Context, format string, to io.Writer) (Writer, error) {
	switch format {
	case JSONLines, JSON:
		return NewWriter(format, to, nil), nil
	case Parquet:
		types := columnTypes{}
		columns, err := s.columns(ctx, types.add)
		return newParquetWriter(to, columns, types), err
	default:
		columns, err := s.columns(ctx, func(string, gjson.Result) {})
		return NewWriter(format, to, columns), err
	}
}

// AppendRow appends an item as a JSON object.
func (s *Items) AppendRow(row []byte, item *batch.Item) []byte {
	fields := item.Fields
	// Few items have a field that could clash, and this test is cheaper than Without.
	if strings.Contains(string(fields), `"_`) {
		fields = fields.Without(metadataColumns...)
	}
	row = append(row, strings.TrimSuffix(fields.JSON(), "}")...)
	if !fields.Empty() {
		row = append(row, ',')
	}
	row = append(row, `"_key":`...)
	row = spider.AppendJSON(row, item.Key)
	row = append(row, `,"_source":`...)
	row = spider.AppendJSON(row, item.Source)
	row = append(row, `,"_url":`...)
	row = spider.AppendJSON(row, item.URL)
	row = append(row, `,"_batch":`...)
	row = strconv.AppendInt(row, int64(item.Batch), 10)
	row = append(row, `,"_scraped_at":"`...)
	row = item.ScrapedAt.In(s.Zone).AppendFormat(row, time.RFC3339)
	return append(row, `"}`...)
}

// columns lists every field that a selected item has, and then the metadata columns. See is shown each value.
func (s *Items) columns(ctx context.Context, see func(string, gjson.Result)) ([]string, error) {
	var columns []string
	seen := map[string]bool{}
	for item, err := range s.all(ctx) {
		if err != nil {
			return nil, err
		}
		for name, value := range item.Fields.All() {
			see(name, value)
			if !seen[name] && !slices.Contains(metadataColumns, name) {
				name = strings.Clone(name)
				seen[name] = true
				columns = append(columns, name)
			}
		}
		if len(columns)+len(metadataColumns) > maxColumns {
			return nil, fmt.Errorf("the items have more than %d different fields; export them as jsonl", maxColumns-len(metadataColumns))
		}
	}
	if len(columns) == 0 {
		columns = slices.Clone(s.Order)
	}
	slices.SortStableFunc(columns, func(a, b string) int { return cmp.Compare(s.rank(a), s.rank(b)) })
	return append(columns, metadataColumns...), nil
}

// rank is a field's position in Order. Fields that Order does not list come last.
func (s *Items) rank(field string) int {
	if i := slices.Index(s.Order, field); i >= 0 {
		return i
	}
	return len(s.Order)
}
