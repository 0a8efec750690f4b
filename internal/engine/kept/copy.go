package kept

import (
	"context"
	"strings"
)

// copyPiece is how much of a file is in memory at once.
const copyPiece = 4 << 20

// CopyFrom takes over the files of another storage, within the budget, and counts them.
// After a failure it may be called again.
func (k *Keeper) CopyFrom(ctx context.Context, from Storage) (copied int, err error) {
	present, err := k.storage.List(ctx, "")
	if err != nil {
		return 0, err
	}
	isWhole := map[File]bool{}
	for _, file := range present {
		isWhole[file] = true
	}
	files, err := from.List(ctx, "")
	if err != nil {
		return 0, err
	}
	for _, file := range files {
		folder, _, _ := strings.Cut(file.Name, "/")
		if isWhole[file] || folder == reservationsFolder {
			continue
		}
		err := k.withRoom(ctx, claimant{folder: folder}, file.Size, func() error { return copyFile(ctx, from, k.storage, file) })
		if ignoreMissing(err) != nil {
			return copied, err
		}
		copied++
	}
	return copied, nil
}

func copyFile(ctx context.Context, from, to Storage, file File) error {
	if err := to.Remove(ctx, file.Name); err != nil {
		return err
	}
	for offset := int64(0); offset == 0 || offset < file.Size; offset += copyPiece {
		piece, err := from.Read(ctx, file.Name, offset, min(copyPiece, file.Size-offset))
		if err != nil {
			return err
		}
		if err := to.Append(ctx, file.Name, offset, piece); err != nil {
			return err
		}
	}
	return nil
}
