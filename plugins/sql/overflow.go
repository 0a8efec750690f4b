package sql

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/plugins/internal/sink"
	"github.com/recrawl/recrawl/spider"
)

// overflowColumn holds, as a JSON object, the fields for which a table or a row has no room.
const overflowColumn = "_overflow"

// maxColumns leaves room, within each server's limit, for recrawl's own columns.
var maxColumns = [...]int{1580, 1000, 1980}

// safeFields is how many fields of any length fit in a row on every server.
const safeFields = 150

// fieldsWithoutRoom returns the fields that would take the table past maxColumns.
func (t *table) fieldsWithoutRoom(fields []*field) map[string]bool {
	homeless := map[string]bool{}
	count := len(t.columns)
	for _, f := range fields {
		if len(f.values) == 0 || f.name == overflowColumn || t.column(f.name) != nil {
			continue
		}
		count++
		if count > maxColumns[t.db.Dialect] {
			homeless[f.name] = true
		}
	}
	return homeless
}

// moveToOverflow moves the fields that chosen picks, by their position and name, into the overflow column.
func moveToOverflow(row *sink.Row, chosen func(position int, name string) bool) {
	isOverflow := func(column sink.Column) bool { return column.Name == overflowColumn }
	var earlier spider.Fields
	var moved spider.Builder
	var kept []sink.Column
	for i, column := range row.Fields {
		value := column.Value.(gjson.Result)
		switch {
		case isOverflow(column) && value.IsObject():
			earlier = spider.Fields(value.Raw)
		case isOverflow(column) || chosen(i, column.Name):
			moved.Add(column.Name, value)
		default:
			kept = append(kept, column)
		}
	}
	if overflow := earlier.Merge(moved.Fields()); !overflow.Empty() {
		row.Fields = append(slices.Clip(kept), sink.Column{Name: overflowColumn, Value: gjson.Parse(overflow.JSON())})
	}
}
