package sqlitefile

import (
	"bytes"
	"context"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
)

// These suffixes name the files that SQLite keeps beside a database.
const (
	walSuffix     = "-wal"
	shmSuffix     = "-shm"
	journalSuffix = "-journal"
)

// staleSuffix names a write-ahead log that was found beside a file that is not its own.
const staleSuffix = "-wal.stale"

// Stamp stamps the transaction that is open on a connection. It must run at most once in each.
//
// SQLite replays a write-ahead log into whatever file has its name, which corrupts a file
// that was put back from a copy. Stamps tie a log to its file. A stamp is in the database's
// header. Its high half repeats the low half of the stamp before it, and its low half is
// random. So a file's own log either starts with the stamp that follows the file's, or
// holds the file's stamp itself, if a checkpoint has copied it there.
func Stamp(ctx context.Context, c driver.Conn) error {
	rows, err := c.(driver.QueryerContext).QueryContext(ctx, "PRAGMA application_id", nil)
	if err != nil {
		return err
	}
	row := make([]driver.Value, 1)
	err = rows.Next(row)
	if err := errors.Join(err, rows.Close()); err != nil {
		return err
	}
	previous, _ := row[0].(int64)
	next := uint32(previous)<<16 | rand.Uint32()>>16
	_, err = c.(driver.ExecerContext).ExecContext(ctx, setStamp(next), nil)
	return err
}

func setStamp(stamp uint32) string { return fmt.Sprint("PRAGMA application_id = ", int32(stamp)) }

// walIsStale reports whether the log beside a database was written for another file, or
// for another state of this one. Other processes may be writing to both meanwhile.
func walIsStale(path string, d *descriptor) (bool, error) {
	before, err := d.header()
	if err != nil {
		return false, err
	}
	wal, err := os.Open(path + walSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer func() { _ = wal.Close() }()

	// A backup is not in WAL mode, so no log can be its own.
	stale := true
	if before.isInWALMode() {
		stale, err = stampsDisagree(wal, before.stamp())
		if err != nil {
			return false, err
		}
	}
	after, err := d.header()
	return stale && after == before, err
}

// A log has a header, and then frames, each of which is a header and a page.
const (
	walHeaderSize   = 32
	frameHeaderSize = 24
)

// stampsDisagree reports whether a log has stamps, and none that fits the file's.
func stampsDisagree(wal io.ReaderAt, fileStamp uint32) (bool, error) {
	var start [walHeaderSize]byte
	if _, err := wal.ReadAt(start[:], 0); err != nil {
		return false, ignoreEOF(err)
	}
	frameSize := frameHeaderSize + int64(binary.BigEndian.Uint32(start[8:]))
	salt := start[16:24]

	hasStamps := false
	var frame [frameHeaderSize + len(header{})]byte
	for offset := int64(walHeaderSize); ; offset += frameSize {
		_, err := wal.ReadAt(frame[:], offset)
		if ignoreEOF(err) != nil {
			return false, err
		}
		// Frames with another salt are left over from before the log last started again.
		if err != nil || !bytes.Equal(frame[8:16], salt) {
			break
		}
		if pageNumber := binary.BigEndian.Uint32(frame[:]); pageNumber != 1 {
			continue
		}
		page := header(frame[frameHeaderSize:])
		followsFile := !hasStamps && uint16(page.stamp()>>16) == uint16(fileStamp)
		if followsFile || page.stamp() == fileStamp {
			return false, nil
		}
		hasStamps = true
	}

	// If a writer has started the log again meanwhile, the frames that were read prove nothing.
	var startNow [walHeaderSize]byte
	_, err := wal.ReadAt(startNow[:], 0)
	return hasStamps && startNow == start, ignoreEOF(err)
}

// setWALAside keeps SQLite from replaying a log. The log is renamed and not deleted,
// since the user may have moved its own file elsewhere.
func setWALAside(path string) error {
	if err := os.Remove(path + shmSuffix); ignoreMissing(err) != nil {
		return err
	}
	return ignoreMissing(os.Rename(path+walSuffix, path+staleSuffix))
}

// hasFrames reports whether a database has a log with anything in it.
func hasFrames(path string) bool {
	info, err := os.Stat(path + walSuffix)
	return err == nil && info.Size() > walHeaderSize
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
