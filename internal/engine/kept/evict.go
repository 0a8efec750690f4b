package kept

import (
	"context"
	"time"
)

// A rank says how soon a segment is deleted to make room. The lowest goes first.
type rank int

const (
	// ofDoneBatch is for the pages of a spider with no trouble, apart from those of its running batch.
	ofDoneBatch rank = iota
	// ofLargerBatch is for another spider's running batch, if that spider has more than the claimant.
	ofLargerBatch
	// beingReplaced is for the claimant's own held or stopped batch, whose pages it is fetching anew.
	beingReplaced
	// The last two go only if the pages are beyond their limit already.
	ofRunningBatch
	ofTroubledBatch
)

// An eviction deletes segments, each the oldest of its spider. Within a rank it takes from the
// spider that has most, so that one large spider does not push out hundreds of small ones.
type eviction struct {
	storage  Storage
	holdings map[string]*holding
	by       claimant
	// room is the limit less all segments.
	room int64
}

// run goes on until there is the wanted room, or no more may be deleted.
func (e *eviction) run(ctx context.Context, wanted int64) error {
	for e.room < wanted {
		victim, itsRank := e.choose()
		if victim == nil || itsRank >= ofRunningBatch && e.room >= 0 {
			return nil
		}
		oldest := victim.segments[0]
		if err := oldest.remove(ctx, e.storage); err != nil {
			return err
		}
		victim.segments = victim.segments[1:]
		victim.bytes -= oldest.size()
		e.room += oldest.size()
	}
	return nil
}

func (e *eviction) choose() (victim *holding, lowest rank) {
	for _, h := range e.holdings {
		if len(h.segments) == 0 {
			continue
		}
		own := e.rankOldest(h)
		if victim == nil || own < lowest || own == lowest && h.bytes > victim.bytes {
			victim = h
			lowest = own
		}
	}
	return victim, lowest
}

func (e *eviction) rankOldest(h *holding) rank {
	oldest := h.segments[0]
	newest := h.segments[len(h.segments)-1]
	if h.folder == e.by.folder {
		switch {
		case oldest.opened >= e.by.sparedFrom && h.need == NeedMost:
			return ofTroubledBatch
		case oldest.opened >= e.by.sparedFrom:
			return ofRunningBatch
		case h.need == NeedMost:
			return beingReplaced
		default:
			return ofDoneBatch
		}
	}
	var claimantHas int64
	if own := e.holdings[e.by.folder]; own != nil {
		claimantHas = own.bytes
	}
	switch {
	case h.need == NeedLittle || time.Since(time.Unix(0, newest.created)) > needLapse:
		return ofDoneBatch
	case h.need == NeedMost:
		return ofTroubledBatch
	case oldest.opened < newest.opened:
		return ofDoneBatch
	case h.bytes-oldest.size() > claimantHas:
		return ofLargerBatch
	default:
		return ofRunningBatch
	}
}
