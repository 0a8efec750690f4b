package extract

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

const (
	maxSource = 256
	maxKey    = 512
)

// dropNoKey, with the field's name, is why an item without a key is dropped.
const dropNoKey = "no value for key field "

// identify gives an item its source, its key and the hashes of its fields.
func (e *Extractor) identify(task *state.Task, url string, item *spider.Item) state.ScrapedItem {
	scraped := state.ScrapedItem{
		Source: e.Source(item.Source, url, item.Fields, task.Fields),
		Fields: spider.Fields(item.Fields.JSON()),
		Drop:   state.Clip(item.Drop, state.MaxReason),
	}
	kind := ""
	names := e.options.Key
	if len(item.Key) > 0 {
		kind = item.Page
		names = item.Key
	}
	key, missing := keyOf(item, names)
	if missing != "" && scraped.Drop == "" {
		scraped.Drop = dropNoKey + missing
		scraped.LacksValue = true
	}
	scraped.Row = store.ItemRow{
		ID: store.NewItemID(scraped.Source, kind, key),
		// A version is never 0, which stands for none.
		Version: xxh3.HashString(string(scraped.Fields)) | 1,
		Compare: state.HashFields(item.Fields, item.Ignore), Size: len(scraped.Fields),
		Batch: e.options.Batch, Request: task.ID.Request(), Page: item.Page, URL: spider.WithoutSessionID(url),
	}
	return scraped
}

// keyOf returns the item's key, and the first of its key fields that has no value.
func keyOf(item *spider.Item, names []string) (key, missing string) {
	parts := make([]string, len(names))
	for i, name := range names {
		value := item.Fields.Get(name)
		parts[i] = spider.TextOf(value)
		if missing == "" && spider.Blank(value) {
			missing = name
		}
	}
	switch len(parts) {
	case 0:
		key = item.Place
	case 1:
		key = parts[0]
	default:
		key = string(spider.AppendJSON(nil, parts))
	}
	if len(key) > maxKey {
		const hashRoom = 40
		key = fmt.Sprintf("%s#%x", state.Clip(key, maxKey-hashRoom), xxh3.HashString128(key).Bytes())
	}
	return key, missing
}

// Source returns own, or else the job's source if the fields give it a value, or
// else the default.
func (e *Extractor) Source(own, url string, fields ...spider.Fields) string {
	if own == "" {
		own, _ = e.source.Text(template.In(url, fields...).On(func() time.Time { return e.options.Opened }))
	}
	own = strings.ReplaceAll(own, "\x00", "") // it would break up an item's ID
	return cmp.Or(state.Clip(own, maxSource), e.DefaultSource())
}

// DefaultSource is the spider's first name, so that a rename leaves its items the same.
func (e *Extractor) DefaultSource() string { return cmp.Or(e.options.FirstName, e.options.Name) }
