package kept

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/batch/store"
)

// A kind says what a record holds.
type kind uint16

const (
	withBody kind = iota
	// sharingBody is a visit whose body is in an earlier record with the same content.
	sharingBody
	withoutPage
)

// An entry of an index finds one record. It has no checksum: what it leads to is checked.
type entry struct {
	// request and rule are hashes.
	request, content uint64
	offset, length   uint32
	variant          uint32
	rule             uint16
	kind             kind

	// These are not stored. They count the spider's segments, and the entries of that segment.
	segment, position uint32
}

const entrySize = 32

// maxEntries bounds the memory of a spider's index. Segments beyond it, from the newest, are not read.
const maxEntries = 8 << 20

func hashRequest(request store.RequestID) uint64 { return xxh3.Hash(request[:]) }

func hashRule(rule string) uint16 { return uint16(xxh3.HashString(rule)) }

// bodyKey is equal for entries that can share a body.
func (e entry) bodyKey() uint64 { return e.request ^ e.content ^ uint64(e.variant) }

func (e entry) appendTo(index []byte) []byte {
	order := binary.LittleEndian
	index = order.AppendUint64(index, e.request)
	index = order.AppendUint64(index, e.content)
	index = order.AppendUint32(index, e.offset)
	index = order.AppendUint32(index, e.length)
	index = order.AppendUint32(index, e.variant)
	index = order.AppendUint16(index, e.rule)
	return order.AppendUint16(index, uint16(e.kind))
}

func decodeEntry(data []byte) entry {
	order := binary.LittleEndian
	return entry{
		request: order.Uint64(data), content: order.Uint64(data[8:]), offset: order.Uint32(data[16:]), length: order.Uint32(data[20:]),
		variant: order.Uint32(data[24:]), rule: order.Uint16(data[28:]), kind: kind(order.Uint16(data[30:])),
	}
}

// A shelf is a spider's segments as they were at one moment, oldest first.
type shelf struct {
	storage  Storage
	segments []segment
	// entries is the number in all of them. Beyond has the segments that maxEntries leaves out.
	entries int
	beyond  []segment
}

func readShelf(ctx context.Context, storage Storage, folder string) (*shelf, error) {
	h, err := readHolding(ctx, storage, folder)
	s := &shelf{storage: storage}
	first := len(h.segments)
	for first > 0 && s.entries+h.segments[first-1].entries() <= maxEntries {
		first--
		s.entries += h.segments[first].entries()
	}
	s.beyond = h.segments[:first]
	s.segments = h.segments[first:]
	return s, err
}

func (s segment) entries() int { return int(s.indexSize / entrySize) }

// readIndex returns the entries of one segment, oldest first. One that has been deleted has none.
func (s *shelf) readIndex(ctx context.Context, number int) ([]entry, error) {
	from := s.segments[number]
	data, err := s.storage.Read(ctx, from.name+indexExtension, 0, int64(from.entries())*entrySize)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	entries := make([]entry, 0, from.entries())
	for position := range from.entries() {
		e := decodeEntry(data[position*entrySize:])
		e.segment = uint32(number)
		e.position = uint32(position)
		if int64(e.offset)+int64(e.length) <= from.records {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// eachEntry goes from the oldest to the newest.
func (s *shelf) eachEntry(ctx context.Context, visit func(entry)) error {
	for number := range s.segments {
		entries, err := s.readIndex(ctx, number)
		if err != nil {
			return err
		}
		for _, e := range entries {
			visit(e)
		}
	}
	return ctx.Err()
}

// readRecord returns nil if the segment has been deleted.
func (s *shelf) readRecord(ctx context.Context, e entry) ([]byte, error) {
	record, err := s.storage.Read(ctx, s.segments[e.segment].name+recordsExtension, int64(e.offset), int64(e.length))
	return record, ignoreMissing(err)
}

// An index has entries by request and variant, and within those the newest first.
type index []entry

// sortedIndex splits the requests into parts, and returns the entries of one.
func (s *shelf) sortedIndex(ctx context.Context, part, parts uint64) (index, error) {
	entries := make(index, 0, uint64(s.entries)/parts)
	err := s.eachEntry(ctx, func(e entry) {
		if e.request%parts == part {
			entries = append(entries, e)
		}
	})
	slices.SortFunc(entries, func(a, b entry) int {
		if order := compareTasks(a, b); order != 0 {
			return order
		}
		return compareAges(a, b)
	})
	return entries, err
}

func compareTasks(a, b entry) int {
	if a.request != b.request {
		return cmp.Compare(a.request, b.request)
	}
	return cmp.Compare(a.variant, b.variant)
}

// compareAges puts the newer first.
func compareAges(a, b entry) int {
	return cmp.Or(cmp.Compare(b.segment, a.segment), cmp.Compare(b.position, a.position))
}

// matching returns the run of entries that are equal to wanted.
func (x index) matching(wanted entry, compare func(a, b entry) int) index {
	start, _ := slices.BinarySearchFunc(x, wanted, compare)
	end := start
	for end < len(x) && compare(x[end], wanted) == 0 {
		end++
	}
	return x[start:end]
}

// bodyOf finds the newest entry that holds a visit's body.
func (x index) bodyOf(visit entry) (entry, bool) {
	for _, e := range x.matching(visit, compareTasks) {
		if e.kind == withBody && e.content == visit.content {
			return e, true
		}
	}
	return entry{}, false
}
