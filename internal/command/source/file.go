package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

const (
	// sampleBytes is how much of a file decides its layout.
	sampleBytes = 64 << 10
	maxLine     = 8 << 20
	// codeFence stands around a list that was copied from a chat.
	codeFence = "```"
)

// A file is a source on disk, with the settings that its content may leave open.
type file struct {
	path      string
	encoding  string
	delimiter string
	sheet     string
	headerRow int // from 1; 0 to find it
	columns   []string
}

func compileFile(t *strict.Table) reader {
	path := t.Get("file")
	f := &file{
		path:      path.Text(""),
		encoding:  t.Get("encoding").Text(""),
		delimiter: t.Get("delimiter").Text(""),
		sheet:     t.Get("sheet").Filled(""),
		headerRow: t.Get("header_row").Int(0, 1, math.MaxInt32),
		columns:   t.Get("columns").Texts(),
	}
	t.OneOf("header_row", "columns")
	scope := path.Scope()
	dir := path.Dir()
	if f.encoding != "" {
		_, err := spider.LookupEncoding(f.encoding)
		t.Get("encoding").Check(err)
	}
	if f.delimiter != "" && (utf8.RuneCountInString(f.delimiter) != 1 || strings.ContainsAny(f.delimiter, "\"\r\n")) {
		t.Get("delimiter").Errorf(`it must be one character, such as ";" or "\t"`)
	}
	return func(ctx context.Context, to *sink) error {
		current := *f
		current.path = scope.Fill(ctx, f.path)
		if !filepath.IsAbs(current.path) {
			current.path = filepath.Join(dir, current.path)
		}
		err := current.read(to)
		if errors.Is(err, spider.ErrFatal) {
			return fmt.Errorf("%s: %w", current.path, err)
		}
		return err
	}
}

func (f *file) where(number int) string {
	return filepath.Base(f.path) + " row " + strconv.Itoa(number)
}

func (f *file) read(to *sink) error {
	opened, err := os.Open(f.path)
	if err != nil {
		return fmt.Errorf("%w: %w", spider.ErrFatal, errors.Unwrap(err))
	}
	defer func() { _ = opened.Close() }()
	switch strings.ToLower(filepath.Ext(f.path)) {
	case ".xlsx", ".xlsm":
		return f.readWorkbook(opened, to)
	case ".xls", ".ods", ".numbers", ".et", ".gz", ".zip":
		return fatal("this format cannot be read; save it as .xlsx or .csv")
	default:
		return f.readText(opened, to)
	}
}

// readText tells a JSON array, JSON lines and a table apart by how the file starts.
func (f *file) readText(content io.Reader, to *sink) error {
	text := bufio.NewReaderSize(f.decode(content), sampleBytes)
	start, err := text.Peek(sampleBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return fatal("%v", err)
	}
	sample := start
	if len(sample) == sampleBytes {
		// The last line may be cut short.
		sample = sample[:bytes.LastIndexByte(sample, '\n')+1]
	}
	for i, line := range bytes.Split(sample, []byte("\n")) {
		if err := checkText(i+1, string(line)); err != nil {
			return err
		}
	}

	if len(bytes.TrimSpace(start)) == 0 {
		return nil
	}
	switch layout, offset := f.findJSON(string(start)); layout {
	case jsonDocument:
		return f.readJSONDocument(text, offset, to)
	case jsonLines:
		return f.readJSONLines(text, to)
	default:
		return f.readDelimited(text, string(sample), to)
	}
}

// decode returns the content as UTF-8 with LF line ends. A byte order mark counts
// before the configured encoding.
func (f *file) decode(content io.Reader) io.Reader {
	var decoder transform.Transformer = transform.Nop
	if charset, err := spider.LookupEncoding(f.encoding); err == nil {
		decoder = charset.NewDecoder()
	}
	return transform.NewReader(content, transform.Chain(unicode.BOMOverride(decoder), &newlines{}))
}

// newlines is a transform.Transformer that turns CRLF and a lone CR into LF.
type newlines struct{ afterCR bool }

func (n *newlines) Reset() { n.afterCR = false }

func (n *newlines) Transform(dst, src []byte, _ bool) (written, read int, err error) {
	for ; read < len(src); read++ {
		if written == len(dst) {
			return written, read, transform.ErrShortDst
		}
		c := src[read]
		endsCRLF := n.afterCR && c == '\n'
		n.afterCR = c == '\r'
		if endsCRLF {
			continue
		}
		if c == '\r' {
			c = '\n'
		}
		dst[written] = c
		written++
	}
	return written, read, nil
}

// checkText refuses a row that is not UTF-8. A NUL is a sign of UTF-16.
func checkText(number int, text string) error {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return fatal(`row %d is not UTF-8; save the file as UTF-8, or set its encoding under tasks, such as encoding = "gbk"`, number)
	}
	return nil
}

// readLines reads a JSON object or a bare value from each line after the first skip.
func (f *file) readLines(text io.Reader, skip int, to *sink) error {
	return scanLines(text, func(number int, line string) error {
		if number <= skip {
			return nil
		}
		return to.addLine(f.where(number), line)
	})
}

// trimLine also removes the byte order mark of a file that was joined to another.
func trimLine(line string) string { return strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF")) }

// isBlankOrComment reports whether a trimmed line holds no row. A line such as
// //a.example/1 may be a mistyped URL, and is left to fail where the user sees it.
func isBlankOrComment(line string) bool {
	isBlock := strings.HasPrefix(line, "/*") && strings.HasSuffix(line, "*/")
	isComment := isBlock || strings.HasPrefix(line, "#") || strings.HasPrefix(line+" ", "// ") || strings.HasPrefix(line, codeFence)
	return isComment || strings.Trim(line, `,;"`) == ""
}

// scanLines calls add with each line, trimmed, that is neither blank nor a comment.
func scanLines(text io.Reader, add func(number int, line string) error) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLine)
	number := 0
	for lines.Scan() {
		number++
		line := trimLine(lines.Text())
		if err := checkText(number, line); err != nil {
			return err
		}
		if isBlankOrComment(line) {
			continue
		}
		if err := add(number, line); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fatal("row %d is longer than the limit of %d MiB", number+1, maxLine>>20)
	}
	return lines.Err()
}
