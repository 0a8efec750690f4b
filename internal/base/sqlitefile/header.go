package sqlitefile

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
)

// A header is the start of a database's first page. See https://sqlite.org/fileformat.html.
type header [100]byte

func (h *header) isSQLite() bool { return strings.HasPrefix(string(h[:]), "SQLite format 3\x00") }

func (h *header) isInWALMode() bool { return h[18] == 2 }

// stamp returns the field that SQLite calls application_id. See Stamp.
func (h *header) stamp() uint32 { return binary.BigEndian.Uint32(h[68:]) }

// fileSize returns the length in bytes that the file should have.
func (h *header) fileSize() int64 {
	pageSize := int64(binary.BigEndian.Uint16(h[16:]))
	if pageSize == 1 {
		pageSize = 1 << 16
	}
	return pageSize * int64(binary.BigEndian.Uint32(h[28:]))
}

// A descriptor reads a database's file directly. Closing any descriptor of a file drops
// all the POSIX locks that SQLite holds on it in this process. So there is one for each
// file, which is closed only after the file's last connection.
type descriptor struct {
	file  *os.File
	info  os.FileInfo
	users int
}

var (
	descriptorsMu sync.Mutex
	descriptors   []*descriptor
)

func openDescriptor(path string) (*descriptor, error) {
	descriptorsMu.Lock()
	defer descriptorsMu.Unlock()
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	for _, d := range descriptors {
		if os.SameFile(d.info, info) {
			d.users++
			return d, nil
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	d := &descriptor{file: file, info: info, users: 1}
	descriptors = append(descriptors, d)
	return d, nil
}

func (d *descriptor) close() error {
	descriptorsMu.Lock()
	defer descriptorsMu.Unlock()
	d.users--
	if d.users > 0 {
		return nil
	}
	descriptors = slices.DeleteFunc(descriptors, func(other *descriptor) bool { return other == d })
	return d.file.Close()
}

// header returns a zero header if the file is too short to have one.
func (d *descriptor) header() (header, error) {
	var h header
	_, err := d.file.ReadAt(h[:], 0)
	if errors.Is(err, io.EOF) {
		return header{}, nil
	}
	return h, err
}

// IsDatabase reports whether a file starts as a SQLite database does.
func IsDatabase(path string) (bool, error) {
	d, err := openDescriptor(path)
	if err != nil {
		return false, err
	}
	h, err := d.header()
	return h.isSQLite(), errors.Join(err, d.close())
}
