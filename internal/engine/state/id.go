package state

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/spider"
)

// RequestID identifies the request that a task makes, in whichever session.
func RequestID(task *spider.Task) (id store.RequestID) {
	if task.Identity != "" {
		return xxh3.HashString128(task.Identity).Bytes()
	}
	url := spider.WithoutSessionID(task.URL)
	body := spider.FormWithoutSessionID(task.Body)
	binary.BigEndian.PutUint64(id[:], ordinal(url)+ordinal(body))
	binary.BigEndian.PutUint64(id[8:], Hash(task.Method, url, body, task.Page))
	return id
}

// ordinal adds the numbers in a text to a hash of the rest of it, so that texts
// which differ only in a number sort by that number.
func ordinal(text string) uint64 {
	var sum, number uint64
	rest := make([]byte, 0, 256)
	for _, c := range []byte(text) {
		if c >= '0' && c <= '9' {
			number = number*10 + uint64(c-'0')
			continue
		}
		sum += number
		number = 0
		rest = append(rest, c)
	}
	return sum + number + xxh3.Hash(rest)
}

// TaskID identifies a task. The variant tells apart tasks that make the same request.
func TaskID(task *spider.Task, variant string) (id store.TaskID) {
	request := RequestID(task)
	copy(id[:], request[:])
	if variant != "" {
		binary.BigEndian.PutUint64(id[len(request):], xxh3.HashString(variant))
	}
	return id
}

// LinkID gives each partial item a task of its own, even on a page that several share.
func LinkID(link *spider.Task) store.TaskID {
	if link.Partial != nil {
		return TaskID(link, link.Route+link.Partial.Place)
	}
	return TaskID(link, link.Route)
}

// Hash hashes texts in their order. Its results are stored, so it must not change.
func Hash(parts ...string) (sum uint64) {
	for _, part := range parts {
		sum = xxh3.HashStringSeed(part, sum+1)
	}
	return sum
}

// HashFields leaves out the order of the names, nulls, and the names in ignore.
func HashFields(fields spider.Fields, ignore []string) (sum uint64) {
	for name, value := range fields.All() {
		if value.Raw != "null" && !slices.Contains(ignore, name) {
			sum += Hash(name, value.Raw)
		}
	}
	return sum
}
