package store

import "strings"

// A RequestID identifies a method, URL, body and page rule. Requests that differ
// only in a number sort by that number, so tasks that come in the order of their
// ids fill an index of millions as quickly as a small one.
type RequestID [16]byte

// A TaskID is a RequestID, then eight bytes that tell apart the tasks that make
// the same request for different rows or items.
type TaskID [24]byte

// Request returns the request that the task makes.
func (id TaskID) Request() RequestID { return RequestID(id[:]) }

// An ItemID is an item's source, kind and key, and sorts in that order.
type ItemID string

// NewItemID joins the parts. Source and kind must hold no NUL.
func NewItemID(source, kind, key string) ItemID { return ItemID(source + "\x00" + kind + "\x00" + key) }

// Parts undoes NewItemID.
func (id ItemID) Parts() (source, kind, key string) {
	source, rest, _ := strings.Cut(string(id), "\x00")
	kind, key, _ = strings.Cut(rest, "\x00")
	return source, kind, key
}
