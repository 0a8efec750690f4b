package state

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
)

const namesKey = "names"

// Names are what a spider is and was called. They are zero unless a rename has begun.
//
// A rename moves nothing. The back end leads the new name to the same store, and the first
// worker to lead under that name records it here, which shuts out the old one.
type Names struct {
	Current string   `cbor:"1,keyasint,omitempty"`
	Former  []string `cbor:"2,keyasint,omitempty"` // oldest first
}

// First returns the spider's first name, or "" if it has had only one.
func (n Names) First() string {
	if len(n.Former) > 0 {
		return n.Former[0]
	}
	return n.Current
}

// Check returns a *NameError unless the store may be run under a name.
func (n Names) Check(name, renamedFrom string) error {
	if n.Current == "" || n.Current == name || n.Current == renamedFrom {
		return nil
	}
	return &NameError{Name: name, Current: n.Current, IsFormer: slices.Contains(n.Former, name)}
}

// A NameError says that a name leads to the store of a spider which is called something else.
type NameError struct {
	Name, Current string
	// IsFormer is false if the rename to Name has yet to be finished.
	IsFormer bool
}

func (e *NameError) Error() string {
	if e.IsFormer {
		return fmt.Sprintf("spider %[1]s has been renamed to %[2]s, which has its history: use that name, "+
			"or rename it back with renamed_from = %[2]q. A new spider needs another name", e.Name, e.Current)
	}
	return fmt.Sprintf("the history of spider %[1]s is still under the name %[2]s: set renamed_from = %[2]q", e.Name, e.Current)
}

func getNames(r store.Reader) (Names, error) {
	names, _, err := getValue[Names](r, spiderWide, namesKey)
	return names, err
}

// ReadNames returns the names that a store has recorded.
func ReadNames(ctx context.Context, s store.Store) (Names, error) {
	return store.Read(ctx, s, getNames)
}

// FirstName returns the name that the spider had before any rename. That stays the default
// source of its items, because a source is part of what identifies an item.
func FirstName(ctx context.Context, s store.Store) (string, error) {
	names, err := ReadNames(ctx, s)
	return cmp.Or(names.First(), s.Stream().Spider), err
}

// BeginRename records the name that a store was made under, unless it has recorded one already.
func BeginRename(ctx context.Context, s store.Store, madeUnder string) error {
	return s.Update(ctx, func(tx store.Tx) error {
		names, err := getNames(tx)
		if err != nil || names.Current != "" {
			return err
		}
		return putValue(tx, namesKey, Names{Current: madeUnder})
	})
}

// TakeName finishes a rename to the name that the store was opened under, or returns a
// *NameError. Only the leader may call it, so that no signal is being delivered meanwhile.
func TakeName(ctx context.Context, s store.Store, renamedFrom string) error {
	name := s.Stream().Spider
	names, err := ReadNames(ctx, s)
	if err != nil || names.Current == "" || names.Current == name {
		return err
	}
	if err := names.Check(name, renamedFrom); err != nil {
		return err
	}
	renamed := Names{Current: name, Former: names.Former}
	if !slices.Contains(names.Former, names.Current) {
		renamed.Former = append(renamed.Former, names.Current)
	}
	return s.Update(ctx, func(tx store.Tx) error { return putValue(tx, namesKey, renamed) })
}

// readRecord reads a record, under the name that its spider has now.
func readRecord(ctx context.Context, s store.Store, get func(store.Reader) (Record, error)) (Record, error) {
	record, err := store.Read(ctx, s, get)
	if err == nil {
		record.Spider = s.Stream().Spider
	}
	return record, err
}
