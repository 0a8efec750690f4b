package kept

import (
	"context"
	"errors"
	"path"

	"github.com/recrawl/recrawl/batch/store"
)

const (
	// Small segments are joined once there are manySegments of them in a row.
	smallSegmentParts = 16
	manySegments      = 8
	// Tidy reads the index in parts of about entriesPerPart, but in no more than maxParts.
	entriesPerPart = 1 << 18
	maxParts       = 8
)

// A usage says which records of a segment are still read.
type usage struct {
	isLive []bool // by position
	bytes  int64
}

// Tidy frees the room of the pages that newer ones have replaced. No batch of the spider may be
// keeping pages meanwhile. It may be killed at any point.
func (k *Keeper) Tidy(ctx context.Context, s store.Store) error {
	found, err := readShelf(ctx, k.storage, folderOf(s))
	if err != nil || len(found.segments) < 2 || found.segments[0].opened == found.segments[len(found.segments)-1].opened {
		return err
	}
	usages, err := found.usages(ctx)
	if err != nil {
		return err
	}
	unread := found.beyond
	for number, used := range usages {
		if used.bytes == 0 {
			unread = append(unread[:len(unread):len(unread)], found.segments[number])
		}
	}
	for _, old := range unread {
		if err := old.remove(ctx, k.storage); err != nil {
			return err
		}
	}
	for _, run := range k.runsToJoin(found, usages) {
		err := k.join(ctx, found, usages, run)
		if errors.Is(err, ErrNoRoom) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *shelf) usages(ctx context.Context) ([]usage, error) {
	usages := make([]usage, len(s.segments))
	for number := range usages {
		usages[number].isLive = make([]bool, s.segments[number].entries())
	}
	markLive := func(e entry) {
		usages[e.segment].isLive[e.position] = true
		usages[e.segment].bytes += int64(e.length) + entrySize
	}
	parts := uint64(min(s.entries/entriesPerPart+1, maxParts))
	for part := range parts {
		sorted, err := s.sortedIndex(ctx, part, parts)
		if err != nil {
			return nil, err
		}
		for i, e := range sorted {
			if i > 0 && compareTasks(sorted[i-1], e) == 0 {
				continue
			}
			markLive(e)
			if e.kind != sharingBody {
				continue
			}
			if body, found := sorted[i:].bodyOf(e); found {
				markLive(body)
			}
		}
	}
	return usages, nil
}

// runsToJoin returns runs of neighbouring segments that are small or mostly unread, by their numbers.
func (k *Keeper) runsToJoin(found *shelf, usages []usage) (runs [][]int) {
	var run []int
	var live, size int64
	endRun := func() {
		if len(run) >= manySegments || 2*live < size {
			runs = append(runs, run)
		}
		run = nil
		live = 0
		size = 0
	}
	for number, used := range usages {
		own := found.segments[number].size()
		if used.bytes == 0 {
			continue
		}
		if 2*used.bytes >= own && own >= k.segmentSize()/smallSegmentParts {
			endRun()
			continue
		}
		run = append(run, number)
		live += used.bytes
		size += own
		if live >= k.segmentSize() {
			endRun()
		}
	}
	endRun()
	return runs
}

// join copies the live records of a run to segments that sort right after it, and deletes the run.
func (k *Keeper) join(ctx context.Context, found *shelf, usages []usage, run []int) error {
	last := found.segments[run[len(run)-1]]
	folder := path.Dir(last.name)
	out := appender{keeper: k, by: claimant{folder: folder}}
	out.next = func() segment {
		last.created++
		return newSegment(folder, last.opened, last.created)
	}
	for _, number := range run {
		if err := found.copyLive(ctx, number, usages[number], &out); err != nil {
			return err
		}
	}
	if err := out.flush(ctx, nil); err != nil {
		return err
	}
	for _, number := range run {
		if err := found.segments[number].remove(ctx, k.storage); err != nil {
			return err
		}
	}
	return nil
}

func (s *shelf) copyLive(ctx context.Context, number int, used usage, out *appender) error {
	entries, err := s.readIndex(ctx, number)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if !used.isLive[e.position] {
			continue
		}
		record, err := s.readRecord(ctx, e)
		if err == nil {
			err = out.add(ctx, e, nil, record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
