package fetch

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
)

var gzipMagic = []byte{0x1f, 0x8b}

// Gunzip unpacks a body that is itself a gzip file, such as sitemap.xml.gz, with
// all its members. It returns any other body as it is.
func (r *Response) Gunzip(body []byte) ([]byte, error) {
	file := body
	if !bytes.HasPrefix(file, gzipMagic) {
		// A server may send the file as a content encoding, of which Body reads one member.
		file = r.Raw
	}
	if !bytes.HasPrefix(file, gzipMagic) {
		return body, nil
	}
	members := &gzipMembers{file: bytes.NewBuffer(file)}
	if err := members.next(); err != nil {
		return nil, fmt.Errorf("unpack the gzip file: %w", err)
	}
	unpacked, err := r.readAll(members)
	if err != nil {
		return nil, fmt.Errorf("unpack the gzip file: %w", err)
	}
	return unpacked, nil
}

// gzipMembers reads the members of a file in turn. Unlike gzip.Reader alone, it
// passes over padding after the last one, as the gzip program does.
type gzipMembers struct {
	file   *bytes.Buffer // what is yet to be read
	member gzip.Reader
}

// next starts the next member, or returns io.EOF if there is none.
func (m *gzipMembers) next() error {
	if !bytes.HasPrefix(m.file.Bytes(), gzipMagic[:1]) {
		return io.EOF
	}
	err := m.member.Reset(m.file)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	m.member.Multistream(false)
	return err
}

func (m *gzipMembers) Read(into []byte) (int, error) {
	n, err := m.member.Read(into)
	if errors.Is(err, io.EOF) {
		err = m.next()
	}
	return n, err
}
