package state

import (
	"context"

	"github.com/recrawl/recrawl/batch/store"
)

// The bounds of SampleItems, in rows.
const (
	sampleOfGroup = 50_000
	sampleOfAll   = 300_000
)

// SampleItems returns the rows of a batch's items, or of the Cumulative ones. Of a large batch it
// returns the first of each source and kind, so that it takes about as long for any size.
func SampleItems(ctx context.Context, s store.Store, batch int) (sample []store.ItemRow, err error) {
	var after store.ItemID
	for isCut := true; isCut && len(sample) < sampleOfAll; {
		rows := ownRows(ctx, s, batch, after)
		if batch == Cumulative {
			rows = cumulativeRows(ctx, s, after)
		}
		isCut = false
		inGroup := 0
		for row, err := range rows {
			if err != nil {
				return nil, err
			}
			source, kind, _ := row.ID.Parts()
			if endOfGroup := store.NewItemID(source, kind, "\U0010FFFF"); endOfGroup != after {
				after = endOfGroup
				inGroup = 0
			}
			sample = append(sample, row)
			inGroup++
			isCut = inGroup == sampleOfGroup || len(sample) == sampleOfAll
			if isCut {
				break
			}
		}
	}
	return sample, nil
}
