package state

import (
	"context"
	"math"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/engine/delivery"
)

const cursorPrefix = "cursor/"

func getCursor(r store.Reader, name string) (cursor delivery.Cursor, found bool, err error) {
	return getValue[delivery.Cursor](r, spiderWide, cursorPrefix+name)
}

func (j journal) OpenCursor(ctx context.Context, name string) (cursor delivery.Cursor, err error) {
	var found bool
	get := func(r store.Reader) (err error) {
		cursor, found, err = getCursor(r, name)
		return err
	}
	if err := j.store.View(ctx, get); err != nil || found {
		return cursor, err
	}
	err = j.store.Update(ctx, func(tx store.Tx) error {
		if err := get(tx); err != nil || found {
			return err
		}
		h, err := getHead(tx)
		if err != nil {
			return err
		}
		cursor = delivery.Cursor{Position: h.Signals, Offered: h.Signals}
		return putValue(tx, cursorPrefix+name, cursor)
	})
	return cursor, err
}

func (j journal) MoveCursor(ctx context.Context, name string, old, moved delivery.Cursor) error {
	return j.store.Update(ctx, func(tx store.Tx) error {
		current, _, err := getCursor(tx, name)
		if err != nil {
			return err
		}
		if current != old {
			return delivery.ErrCursorMoved
		}
		if moved.Position < old.Position {
			if err := store.Announce(tx); err != nil {
				return err
			}
		}
		return putValue(tx, cursorPrefix+name, moved)
	})
}

// Cursors returns the cursor of every subscriber that the store knows.
func Cursors(ctx context.Context, s store.Store) (map[string]delivery.Cursor, error) {
	cursors := map[string]delivery.Cursor{}
	err := eachValue(ctx, s, spiderWide, cursorPrefix, func(name string, cursor delivery.Cursor) { cursors[name] = cursor })
	return cursors, err
}

// SlowestPosition is how far all of the named subscribers have read.
func SlowestPosition(ctx context.Context, s store.Store, subscribers []string) (int64, error) {
	cursors, err := Cursors(ctx, s)
	position := int64(math.MaxInt64)
	for _, name := range subscribers {
		position = min(position, cursors[name].Position)
	}
	return position, err
}
