package dashboard

import (
	"context"
	"encoding/base64"
	"errors"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// maxColumns is how many fields the table of items shows.
const maxColumns = 50

// A listing is one page of a batch's items or differences.
type listing struct {
	requestedBatch
	Rows []spider.Fields `json:"rows"`
	// Next is the `after` of the following page, or empty on the last.
	Next    string `json:"next_after,omitempty"`
	IsFirst bool   `json:"-"`
	// Query has the request's filters.
	Query url.Values `json:"-"`

	Columns     []string           `json:"-"`
	Items       []batch.Item       `json:"-"`
	Differences []batch.Difference `json:"-"`
}

// Wanted is how many rows make a full page.
func (listing) Wanted() int { return pageRows }

// NextQuery is the query of the following page.
func (v listing) NextQuery() template.URL {
	query := maps.Clone(v.Query)
	query.Set("after", v.Next)
	return template.URL("?" + query.Encode())
}

// listing returns an empty page for the requested batch, and the item after which it starts.
func (s *server) listing(r *http.Request) (v listing, after batch.ItemID, err error) {
	id, err := base64.RawURLEncoding.DecodeString(r.FormValue("after"))
	if err != nil {
		return v, "", badRequestf("after must be the next_after of a page")
	}
	v.Rows = []spider.Fields{}
	v.IsFirst = len(id) == 0
	v.Query = r.URL.Query()
	v.requestedBatch, err = s.batchFromPath(r)
	return v, batch.ItemID(id), err
}

func encodeCursor(id batch.ItemID) string { return base64.RawURLEncoding.EncodeToString([]byte(id)) }

func (s *server) itemExport(v requestedBatch) *export.Items {
	return &export.Items{Store: v.Spider.store, Batch: v.Batch.Number, Order: v.config.Rules.Columns(""), Zone: s.Config.Zone}
}

func (s *server) items(r *http.Request) (listing, error) {
	v, after, err := s.listing(r)
	if err != nil {
		return v, err
	}
	v.Items, after, err = searchItems(r.Context(), v.requestedBatch, strings.TrimSpace(r.FormValue("q")), after)
	v.Next = encodeCursor(after)
	// The config's columns come first, so that the pages of one search have the same.
	v.Columns = v.config.Rules.Columns("")
	exported := s.itemExport(v.requestedBatch)
	for _, item := range v.Items {
		v.Rows = append(v.Rows, spider.Fields(exported.AppendRow(nil, &item)))
		for name := range item.Fields.All() {
			if !slices.Contains(v.Columns, name) && len(v.Columns) < maxColumns {
				v.Columns = append(v.Columns, name)
			}
		}
	}
	return v, err
}

// searchItems returns a page of the items that have a text as their key, or else hold it. It looks
// only for a short time, so the page may be short. Next is where to go on, or empty at the end.
func searchItems(ctx context.Context, v requestedBatch, text string, after batch.ItemID) (page []batch.Item, next batch.ItemID, err error) {
	if text != "" && after == "" {
		if page, err = state.ItemsWithKey(ctx, v.Spider.store, &v.Batch.Record, text); err != nil {
			return nil, "", err
		}
		if len(page) > 0 {
			// The search for the text goes on from the start, which is after no ID.
			return page, "\x00", nil
		}
	}
	lower := strings.ToLower(text)
	deadline := time.Now().Add(2 * scanTimeout)
	looked := 0
	for item, err := range batch.Items(ctx, v.Spider.store, v.Batch.Number, after) {
		if err != nil {
			return nil, "", err
		}
		looked++
		if len(page) == pageRows || (looked%1000 == 0 && time.Now().After(deadline)) {
			return page, after, nil
		}
		after = item.ID
		if text == "" || (item.Key != text && holdsText(&item, lower)) {
			page = append(page, item)
		}
	}
	return page, "", nil
}

func holdsText(item *batch.Item, lower string) bool {
	holds := func(text string) bool { return strings.Contains(strings.ToLower(text), lower) }
	// A word or a number could be in every URL.
	if holds(item.Key) || (strings.Contains(lower, "/") && holds(item.URL)) {
		return true
	}
	// Most items fail this quick test. It passes the names of fields too, and cannot see past an escape.
	if !holds(string(item.Fields)) && !strings.Contains(string(item.Fields), `\`) {
		return false
	}
	for _, value := range item.Fields.All() {
		if holds(spider.TextOf(value)) {
			return true
		}
	}
	return false
}

func (s *server) diff(r *http.Request) (listing, error) {
	v, after, err := s.listing(r)
	if err != nil {
		return v, err
	}
	if err := checkBaseline(r, v.requestedBatch); err != nil {
		return v, err
	}
	query := state.DiffQuery{
		After: after, Limit: pageRows, Timeout: scanTimeout, Change: extensions.Change(r.FormValue("change")), Field: r.FormValue("field"),
	}
	v.Columns = v.config.Rules.Columns("")
	v.Differences, after, err = state.DiffPage(r.Context(), v.Spider.store, v.Batch.Baseline, v.Batch.Record, query)
	for _, d := range v.Differences {
		v.Rows = append(v.Rows, export.DifferenceRow(&d))
	}
	v.Next = encodeCursor(after)
	return v, err
}

// checkBaseline fails if the batch that a diff compares with has been deleted.
func checkBaseline(r *http.Request, v requestedBatch) error {
	if v.Batch.Baseline == 0 || v.Batch.Incremental {
		return nil
	}
	_, err := batch.Find(r.Context(), v.Spider.store, v.Batch.Baseline)
	if errors.Is(err, batch.ErrNoBatch) {
		return notFoundf("this batch has no diff any more: `keep` has deleted its baseline")
	}
	return err
}
