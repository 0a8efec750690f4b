package dashboard

import (
	"encoding/base64"
	"errors"
	"net/http"
	"slices"

	"github.com/recrawl/recrawl/batch"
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

	Columns     []string           `json:"-"`
	Differences []batch.Difference `json:"-"`
}

// Wanted is how many rows make a full page.
func (listing) Wanted() int { return pageRows }

// listing returns an empty page for the requested batch, and the item after which it starts.
func (s *server) listing(r *http.Request) (v listing, after batch.ItemID, err error) {
	id, err := base64.RawURLEncoding.DecodeString(r.FormValue("after"))
	if err != nil {
		return v, "", badRequestf("after must be the next_after of a page")
	}
	v.Rows = []spider.Fields{}
	v.IsFirst = len(id) == 0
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
	exported := s.itemExport(v.requestedBatch)
	for item, err := range batch.Items(r.Context(), v.Spider.store, v.Batch.Number, after) {
		if err != nil {
			return v, err
		}
		if len(v.Rows) == pageRows {
			v.Next = encodeCursor(after)
			break
		}
		after = item.ID
		v.Rows = append(v.Rows, spider.Fields(exported.AppendRow(nil, &item)))
		for name := range item.Fields.All() {
			if len(v.Columns) < maxColumns && !slices.Contains(v.Columns, name) {
				v.Columns = append(v.Columns, name)
			}
		}
	}
	return v, nil
}

func (s *server) diff(r *http.Request) (listing, error) {
	v, after, err := s.listing(r)
	if err != nil {
		return v, err
	}
	if err := checkBaseline(r, v.requestedBatch); err != nil {
		return v, err
	}
	v.Differences, after, err = state.DiffPage(r.Context(), v.Spider.store, v.Batch.Baseline, v.Batch.Record, after, pageRows, scanTimeout)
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
