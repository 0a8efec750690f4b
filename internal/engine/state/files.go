package state

import (
	"context"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/batch/store"
)

// A File is what a URL last gave.
type File struct {
	Name   string `cbor:"1,keyasint,omitempty"`
	SHA256 string `cbor:"2,keyasint,omitempty"`
	Size   int64  `cbor:"3,keyasint,omitempty"`

	ETag         string `cbor:"4,keyasint,omitempty"`
	LastModified string `cbor:"5,keyasint,omitempty"`
	// Batch is the last in which it was downloaded.
	Batch int `cbor:"6,keyasint,omitempty"`
}

func fileKey(url string) string { return fmt.Sprintf("file/%x", xxh3.HashString128(url).Bytes()) }

// FindFile returns nil for a URL that has not been downloaded.
func FindFile(ctx context.Context, s store.Store, url string) (*File, error) {
	return store.Read(ctx, s, func(r store.Reader) (*File, error) {
		file, found, err := getValue[File](r, spiderWide, fileKey(url))
		if !found {
			return nil, err
		}
		return &file, err
	})
}

// PutFile notes a file that is in the storage.
func PutFile(ctx context.Context, s store.Store, url string, file *File) error {
	return s.Update(ctx, func(tx store.Tx) error { return putValue(tx, fileKey(url), file) })
}
