package state

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
)

// pagesPerLookup is how many cached pages are read at once. Each may have many links.
const pagesPerLookup = 100

// doubts are the requests that a complete batch did not read. They are those that failed or
// were skipped, and all that their cached links lead to and that the batch did not reach
// another way. The latter are kept in the store, so that any number takes little memory.
type doubts struct {
	store store.Store
	batch int
	// found keys the unreached requests, and toExpand those whose own links are yet to be looked at.
	found, toExpand string
}

// findDoubts may be run again after a kill.
func findDoubts(ctx context.Context, s store.Store, record *Record) (*doubts, error) {
	round := record.work.Round
	d := &doubts{store: s, batch: record.Number, found: fmt.Sprint("doubt/", round, "/"), toExpand: fmt.Sprint("expand/", round, "/")}
	for rows, err := range unfetchedChunks(ctx, s, record.Number) {
		if err != nil {
			return nil, err
		}
		if err := d.expand(ctx, column(rows, func(row store.TaskRow) store.RequestID { return row.ID.Request() })); err != nil {
			return nil, err
		}
	}
	for {
		waiting, err := store.Read(ctx, s, func(r store.Reader) ([]store.Value, error) { return scanPrefix(r, d.batch, d.toExpand, "") })
		if err != nil || len(waiting) == 0 {
			return d, err
		}
		if err := d.expand(ctx, column(waiting, func(value store.Value) store.RequestID { return store.RequestID(value.Data) })); err != nil {
			return nil, err
		}
		expanded := column(waiting, func(value store.Value) store.Value { return store.Value{Key: value.Key} })
		if err := s.Update(ctx, func(tx store.Tx) error { return tx.PutValues(d.batch, expanded) }); err != nil {
			return nil, err
		}
	}
}

// expand puts in doubt the unreached links of some requests' cached pages.
func (d *doubts) expand(ctx context.Context, requests []store.RequestID) error {
	for some := range slices.Chunk(requests, pagesPerLookup) {
		unreached, err := store.Read(ctx, d.store, func(r store.Reader) ([]store.RequestID, error) { return unreachedLinks(r, d.batch, some) })
		if err != nil {
			return err
		}
		for links := range slices.Chunk(unreached, chunkRows) {
			if err := d.store.Update(ctx, func(tx store.Tx) error { return d.add(tx, links) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *doubts) add(tx store.Tx, requests []store.RequestID) error {
	known, err := d.areUnreached(tx, requests)
	if err != nil {
		return err
	}
	var values []store.Value
	for i, request := range requests {
		if !known[i] {
			values = append(values, store.Value{Key: requestKey(d.found, request), Data: request[:]})
			values = append(values, store.Value{Key: requestKey(d.toExpand, request), Data: request[:]})
		}
	}
	return tx.PutValues(d.batch, values)
}

func requestKey(prefix string, request store.RequestID) string {
	return prefix + hex.EncodeToString(request[:])
}

// areUnreached says of each request whether it lies behind a page that was not read.
func (d *doubts) areUnreached(r store.Reader, requests []store.RequestID) ([]bool, error) {
	marks, err := r.Values(d.batch, column(requests, func(request store.RequestID) string { return requestKey(d.found, request) }))
	return column(marks, func(mark []byte) bool { return mark != nil }), err
}

// unreachedLinks returns the cached links of some pages that a batch did not follow.
func unreachedLinks(r store.Reader, batch int, from []store.RequestID) ([]store.RequestID, error) {
	pages, err := r.Pages(from)
	if err != nil {
		return nil, err
	}
	var links, unreached []store.RequestID
	for _, data := range pages {
		page, err := decode[CachedPage](data)
		if err != nil {
			return nil, err
		}
		for i := range page.Links {
			if link := &page.Links[i]; link.Partial != nil {
				// A page that was read for one partial item was not read for another.
				unreached = append(unreached, RequestID(link))
			} else {
				links = append(links, RequestID(link))
			}
		}
		links = append(links, page.FormerLinks...)
	}
	outcomes, err := r.Outcomes(batch, links)
	for i := range outcomes {
		if len(outcomes[i]) == 0 {
			unreached = append(unreached, links[i])
		}
	}
	return unreached, err
}
