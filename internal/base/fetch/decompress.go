package fetch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	maxCodings = 5
	// maxZstdWindow is the most that RFC 9659 lets a server use.
	maxZstdWindow = 8 << 20
)

var (
	gzipReaders   = sync.Pool{New: func() any { return new(gzip.Reader) }}
	brotliReaders = sync.Pool{New: func() any { return brotli.NewReader(nil) }}
	zstdReaders   = sync.Pool{New: func() any {
		reader, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow)) // the options are valid
		return reader
	}}
)

// Body returns Raw without its content encodings, until Release. As in
// browsers, an encoding that is not known counts as none.
func (r *Response) Body() ([]byte, error) {
	body := r.Raw
	codings := strings.Split(strings.Join(r.Header["Content-Encoding"], ","), ",")
	if len(codings) > maxCodings {
		return nil, Permanent(fmt.Errorf("the body has more than %d content encodings", maxCodings))
	}
	for _, coding := range slices.Backward(codings) {
		if len(body) == 0 {
			break
		}
		var err error
		coding = strings.ToLower(strings.TrimSpace(coding))
		if body, err = r.decompress(coding, body); IsPermanent(err) {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("decode the %s body: %w", coding, err)
		}
	}
	return body, nil
}

func (r *Response) decompress(coding string, body []byte) ([]byte, error) {
	source := bytes.NewReader(body)
	switch coding {
	case "gzip", "x-gzip":
		reader := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(reader)
		if err := reader.Reset(source); err != nil {
			return nil, err
		}
		reader.Multistream(false) // browsers ignore what follows the first member
		return r.readAll(reader)
	case "deflate":
		reader, err := zlib.NewReader(source)
		if errors.Is(err, zlib.ErrHeader) {
			// Some servers leave out the zlib wrapper.
			return r.readAll(flate.NewReader(bytes.NewReader(body)))
		} else if err != nil {
			return nil, err
		}
		return r.readAll(reader)
	case "br":
		return decompressWith[*brotli.Reader](r, &brotliReaders, source)
	case "zstd":
		return decompressWith[*zstd.Decoder](r, &zstdReaders, source)
	default:
		return body, nil
	}
}

func decompressWith[R interface {
	io.Reader
	Reset(io.Reader) error
}](r *Response, pool *sync.Pool, source io.Reader) ([]byte, error) {
	reader := pool.Get().(R)
	defer pool.Put(reader)
	if err := reader.Reset(source); err != nil {
		return nil, err
	}
	return r.readAll(reader)
}
