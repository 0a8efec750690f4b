package kept

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/spider"
)

// A Visit is what a task met, apart from the body.
type Visit struct {
	ID store.TaskID `cbor:"1,keyasint"`
	// Task is kept without its Referer, and with no header but Content-Type.
	Task  spider.Task `cbor:"2,keyasint"`
	Depth int         `cbor:"3,keyasint,omitempty"`
	Trust fetch.Trust `cbor:"4,keyasint,omitempty"`

	// URL is the one after redirects. Status and Header are left out for a 304.
	URL    string      `cbor:"5,keyasint,omitempty"`
	Status int         `cbor:"6,keyasint,omitempty"`
	Header http.Header `cbor:"7,keyasint,omitempty"`
	// Encoding is set where a browser has decoded the page.
	Encoding string `cbor:"8,keyasint,omitempty"`
	// Content is a hash of the decompressed body. Visits with the same one share a body.
	Content uint64 `cbor:"9,keyasint,omitempty"`

	// A visit has no body if the page IsGone, or if Skipped says why no request was made.
	IsGone  bool   `cbor:"10,keyasint,omitempty"`
	Skipped string `cbor:"11,keyasint,omitempty"`
}

// A description is the part of a record before the body.
type description struct {
	Visit
	Batch   int    `cbor:"20,keyasint"`
	Opened  int64  `cbor:"21,keyasint"` // Unix milliseconds, as Fetched is
	Fetched int64  `cbor:"22,keyasint"`
	Variant uint32 `cbor:"23,keyasint,omitempty"`

	// HasBody is false where the body is in another record. Codings is its Content-Encoding.
	HasBody bool     `cbor:"26,keyasint,omitempty"`
	Codings []string `cbor:"24,keyasint,omitempty"`
	// Unsealed is set for a body that secrets were taken out of. It is the hash that putting them back must give.
	Unsealed uint64 `cbor:"25,keyasint,omitempty"`
}

// A record is a checksum of all the rest, the length of the description, the description as
// sealed CBOR, and the body.
const (
	checksumSize = 8
	headSize     = checksumSize + 4
	// isSealed is a bit of the length.
	isSealed = 1 << 31
)

var decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode() // The options are valid.

// encodeHead returns all of a record but its body.
func encodeHead(d *description, body []byte, hidden *concealer) ([]byte, error) {
	encoded, err := cbor.Marshal(d)
	if err != nil {
		return nil, err
	}
	var flags uint32
	if hidden.isIn(encoded) {
		encoded = hidden.secrets.Seal(hidden.withoutCookies(encoded))
		flags = isSealed
	}
	head := make([]byte, checksumSize, headSize+len(encoded))
	head = binary.LittleEndian.AppendUint32(head, uint32(len(encoded))|flags)
	head = append(head, encoded...)
	binary.LittleEndian.PutUint64(head, checksum(head, body))
	return head, nil
}

func checksum(head, body []byte) uint64 { return xxh3.Hash(head[checksumSize:]) + 3*xxh3.Hash(body) }

// decodeRecord returns nil for a damaged record.
func decodeRecord(record []byte, secrets *secret.Sealer) (d *description, body []byte) {
	if len(record) < headSize {
		return nil, nil
	}
	length := binary.LittleEndian.Uint32(record[checksumSize:])
	end := headSize + int64(length&^isSealed)
	if end > int64(len(record)) || binary.LittleEndian.Uint64(record) != checksum(record[:end], record[end:]) {
		return nil, nil
	}
	encoded := record[headSize:end]
	if length&isSealed != 0 {
		encoded = secrets.Unseal(encoded)
	}
	if decoding.Unmarshal(encoded, &d) != nil {
		return nil, nil
	}
	return d, record[end:]
}

// variantOf tells apart the tasks that make one request and may get different pages.
func variantOf(task *spider.Task) uint32 {
	switch {
	case task.Render:
		return uint32(xxh3.HashString(fmt.Sprintf("%q %q %q", task.Header, task.Route, task.WaitFor)))
	case len(task.Header) > 0:
		return uint32(xxh3.HashString(fmt.Sprintf("%q", task.Header)))
	default:
		return 0
	}
}

// A Page is a kept visit.
type Page struct {
	Visit
	Request store.RequestID
	// Batch is the last in which the site gave or confirmed the page, and FetchedAt is when it did.
	// Opened is when that batch opened.
	Batch             int
	Opened, FetchedAt time.Time
	// Response is nil if the page is gone or was skipped.
	Response *spider.Response

	answer *fetch.Response
}

// Release lets the memory of Response be used again. It need not be called.
func (p *Page) Release() {
	if p.answer != nil {
		p.answer.Release()
	}
}
