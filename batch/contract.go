package batch

import (
	"context"

	"github.com/recrawl/recrawl/batch/store"
)

// The contract of a back end.
type (
	Store         = store.Store
	Reader        = store.Reader
	Tx            = store.Tx
	Value         = store.Value
	TaskRow       = store.TaskRow
	ItemRow       = store.ItemRow
	VersionRef    = store.VersionRef
	Version       = store.Version
	PageRow       = store.PageRow
	Entry         = store.Entry
	LedError      = store.LedError
	RequestID     = store.RequestID
	TaskID        = store.TaskID
	ItemID        = store.ItemID
	Fleet         = store.Fleet
	MismatchError = store.MismatchError
	SharedStore   = store.Shared
)

const ScanBytes = store.ScanBytes

var (
	ErrLost   = store.ErrLost
	NewItemID = store.NewItemID
)

func read[T any](ctx context.Context, s Store, get func(Reader) (T, error)) (T, error) {
	return store.Read(ctx, s, get)
}
