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

// A listing is one page of a batch's items or differences.
type listing struct {
	chosen
	Rows []spider.Fields `json:"rows"`
	// Next is the `after` of the following page, or empty on the last.
	Next    string `json:"next_after,omitempty"`
	IsFirst bool   `json:"-"`

	Columns     []string           `json:"-"`
	Differences []batch.Difference `json:"-"`
}

// Wanted is how many rows make a full page.
func (listing) Wanted() int { return pageRows }

func (s *server) listing(r *http.Request) (v listing, after batch.ItemID, err error) {
	id, err := base64.RawURLEncoding.DecodeString(r.FormValue("after"))
	if err != nil {
		return v, "", refusal{errors.New("after must be the next_after of a page"), http.StatusBadRequest}
	}
	v.Rows, v.IsFirst = []spider.Fields{}, len(id) == 0
	v.chosen, err = s.chosen(r)
	return v, batch.ItemID(id), err
}

func cursor(id batch.ItemID) string { return base64.RawURLEncoding.EncodeToString([]byte(id)) }

func (s *server) exported(v chosen) *export.Items {
	return &export.Items{Store: v.Spider.store, Batch: v.Batch.Number, Order: v.config.Rules.Columns(""), Zone: s.Config.Zone}
}

func (s *server) items(r *http.Request) (listing, error) {
	v, after, err := s.listing(r)
	if err != nil {
		return v, err
	}
	exported := s.exported(v.chosen)
	for item, err := range batch.Items(r.Context(), v.Spider.store, v.Batch.Number, after) {
		if err != nil {
			return v, err
		}
		if len(v.Rows) == pageRows {
			v.Next = cursor(after)
			break
		}
		after, v.Rows = item.ID, append(v.Rows, spider.Fields(exported.AppendRow(nil, &item)))
		for name := range item.Fields.All() {
			if len(v.Columns) < pageRows && !slices.Contains(v.Columns, name) {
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
	if err := checkBaseline(r, v.chosen); err != nil {
		return v, err
	}
	v.Differences, after, err = state.DiffPage(r.Context(), v.Spider.store, v.Batch.Baseline, v.Batch.Record, after, pageRows, scanPatience)
	for _, d := range v.Differences {
		v.Rows = append(v.Rows, export.DifferenceRow(&d))
	}
	v.Next = cursor(after)
	return v, err
}

func checkBaseline(r *http.Request, v chosen) error {
	if v.Batch.Baseline == 0 || v.Batch.Incremental {
		return nil
	}
	_, err := batch.Find(r.Context(), v.Spider.store, v.Batch.Baseline)
	if errors.Is(err, batch.ErrNoBatch) {
		return refusal{errors.New("this batch has no diff any more: `keep` has deleted its baseline"), http.StatusNotFound}
	}
	return err
}
