package sink

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// A Column is a name and a value, which is a gjson.Result, a time.Time or nil.
type Column struct {
	Name  string
	Value any
}

// A Row is what an item is stored as.
type Row struct {
	// Key finds the row. Fields are the item's other fields, and Metadata is what recrawl adds.
	Key, Fields, Metadata []Column
	// KeyHash is equal for two rows if the target takes their keys for the same. The target sets it.
	KeyHash uint64
	// Rejection says why the row cannot be stored exactly.
	Rejection string

	signal *extensions.Signal
}

// Columns returns all of the row's columns, with its key first.
func (r *Row) Columns() []Column { return slices.Concat(r.Key, r.Fields, r.Metadata) }

// Text returns a JSON string.
func Text(text string) gjson.Result { return gjson.Result{Type: gjson.String, Str: text} }

func boolean(value bool) gjson.Result { return gjson.Parse(strconv.FormatBool(value)) }

// row turns an item's signal into a row. FirstName is that of its spider.
func (s *Settings) row(signal *extensions.Signal, firstName string) *Row {
	item := signal.Item
	row := &Row{signal: signal}
	row.Metadata = s.chosen([]Column{
		{"_key", Text(item.Key)}, {"_source", Text(item.Source)}, {Spider, Text(signal.Spider)},
		{"_page", Text(item.Page)}, {"_url", Text(item.URL)}, {Batch, gjson.Parse(strconv.Itoa(signal.Batch))},
		{Removed, boolean(false)}, {ScrapedAt, signal.Time}, {RemovedAt, nil},
	})
	for name, value := range item.Fields.All() {
		row.Fields = append(row.Fields, Column{s.fieldName(name, item.Fields), value})
	}
	if len(s.Key) == 0 {
		row.Key = []Column{{ID, Text(itemID(firstName, item))}}
	}
	for _, name := range s.Key {
		row.moveToKey(name)
	}
	return row
}

// fieldName adds underscores to the name of a field that is called like one of recrawl's columns.
func (s *Settings) fieldName(name string, fields spider.Fields) string {
	isOurs := strings.HasPrefix(name, "_") && (slices.Contains(Metadata, name) || name == ID && len(s.Key) == 0)
	if !isOurs {
		return name
	}
	for fields.Get(name).Exists() {
		name += "_"
	}
	return name
}

func (r *Row) moveToKey(name string) {
	isNamed := func(column Column) bool { return column.Name == name }
	var value gjson.Result
	for _, columns := range []*[]Column{&r.Fields, &r.Metadata} {
		if i := slices.IndexFunc(*columns, isNamed); i >= 0 {
			value, _ = (*columns)[i].Value.(gjson.Result)
			*columns = slices.Delete(*columns, i, i+1)
		}
	}
	if spider.Blank(value) {
		r.Rejection = "it has no value for the key field " + name
	}
	r.Key = append(r.Key, Column{name, value})
}

// ownedKey returns the key with the columns that say which item a row holds. Under the table's
// own key, the row may have passed to another item, as when a product changes its source.
func (r *Row) ownedKey() []Column {
	key := slices.Clone(r.Key)
	for _, column := range r.Metadata {
		if slices.Contains([]string{"_key", "_source", Spider, "_page"}, column.Name) {
			key = append(key, column)
		}
	}
	return key
}

// itemID is a hash of what identifies an item. Stored rows have it, so it must never change.
func itemID(firstName string, item *extensions.Item) string {
	identity := spider.AppendJSON(nil, []string{firstName, item.Source, item.Kind, item.Key})
	hash := xxh3.Hash128(identity).Bytes()
	return hex.EncodeToString(hash[:])
}

// HashKey returns a Row.KeyHash, given one spelling for each value of the key.
func HashKey(values []string) uint64 {
	var hash uint64
	for _, value := range values {
		hash = xxh3.HashStringSeed(value, hash)
	}
	return hash
}
