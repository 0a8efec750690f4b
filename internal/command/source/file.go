package source

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

const (
	// sampleBytes is how much of a file decides its layout.
	sampleBytes = 64 << 10
	maxLine     = 8 << 20
)

// A file of tasks, and the keys that settle what its content leaves open.
type file struct {
	path      string
	encoding  string
	delimiter string
	sheet     string
	headerRow int // from 1; 0 to find it
	columns   []string
}

func compileFile(t *strict.Table, dir string) reader {
	f := &file{
		path: t.Get("file").Text(""), encoding: t.Get("encoding").Text(""), delimiter: t.Get("delimiter").Text(""),
		sheet: t.Get("sheet").Text(""), headerRow: t.Get("header_row").Int(0, 1, math.MaxInt32), columns: t.Get("columns").Texts(),
	}
	t.OneOf("header_row", "columns")
	if !filepath.IsAbs(f.path) {
		f.path = filepath.Join(dir, f.path)
	}
	if _, err := spider.LookupEncoding(f.encoding); f.encoding != "" {
		t.Get("encoding").Check(err)
	}
	if f.delimiter != "" && (utf8.RuneCountInString(f.delimiter) != 1 || strings.ContainsAny(f.delimiter, "\"\r\n")) {
		t.Get("delimiter").Errorf(`it must be one character, such as ";" or "\t"`)
	}
	return func(_ context.Context, to *sink) error {
		err := f.read(to)
		if errors.Is(err, spider.ErrFatal) {
			return fmt.Errorf("%s: %w", f.path, err)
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
	}

	var decoder transform.Transformer = transform.Nop
	if charset, err := spider.LookupEncoding(f.encoding); err == nil {
		decoder = charset.NewDecoder()
	}
	text := bufio.NewReaderSize(transform.NewReader(opened, transform.Chain(unicode.BOMOverride(decoder), &newlines{})), sampleBytes)
	sample, err := text.Peek(sampleBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return fatal("%v", err)
	}
	if len(sample) == sampleBytes {
		sample = sample[:bytes.LastIndexByte(sample, '\n')+1]
	}
	for i, line := range bytes.Split(sample, []byte("\n")) {
		if err := checkText(i+1, string(line)); err != nil {
			return err
		}
	}

	switch start, _ := text.Peek(sampleBytes); {
	case len(bytes.TrimSpace(start)) == 0:
		return nil
	case strings.EqualFold(filepath.Ext(f.path), ".json") && bytes.TrimSpace(start)[0] == '[':
		return f.readJSONArray(text, to)
	case bytes.TrimSpace(start)[0] == '{' || strings.HasSuffix(strings.ToLower(f.path), "jsonl"):
		return f.readLines(text, 0, to)
	default:
		return f.readDelimited(text, string(sample), to)
	}
}

// newlines turns CRLF and a lone CR into LF.
type newlines struct{ afterCR bool }

func (n *newlines) Reset() { n.afterCR = false }

func (n *newlines) Transform(dst, src []byte, _ bool) (written, read int, err error) {
	for ; read < len(src); read++ {
		if written == len(dst) {
			return written, read, transform.ErrShortDst
		}
		c, skip := src[read], n.afterCR && src[read] == '\n'
		if n.afterCR = c == '\r'; n.afterCR {
			c = '\n'
		}
		if !skip {
			dst[written], written = c, written+1
		}
	}
	return written, read, nil
}

func checkText(number int, text string) error {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return fatal(`row %d is not UTF-8; save the file as UTF-8, or set its encoding under tasks, such as encoding = "gbk"`, number)
	}
	return nil
}

// readLines reads a JSON object or a bare value from each line after the first skip.
func (f *file) readLines(text io.Reader, skip int, to *sink) error {
	lines, number := bufio.NewScanner(text), 0
	for lines.Buffer(nil, maxLine); lines.Scan(); {
		number++
		line := strings.TrimSpace(lines.Text())
		if err := checkText(number, line); err != nil {
			return err
		}
		if number <= skip || strings.Trim(line, `,;"`) == "" || strings.HasPrefix(line, "#") || strings.HasPrefix(line, "```") {
			continue
		}
		if err := to.addLine(f.where(number), line); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fatal("row %d is longer than the limit of %d MiB", number+1, maxLine>>20)
	}
	return lines.Err()
}

func (f *file) readJSONArray(text io.Reader, to *sink) error {
	decoder := json.NewDecoder(text)
	_, err := decoder.Token()
	for number := 1; err == nil && decoder.More(); number++ {
		var element json.RawMessage
		if err = decoder.Decode(&element); err == nil {
			if err := checkText(number, string(element)); err != nil {
				return err
			}
			if err := to.addJSON(f.where(number), gjson.ParseBytes(element)); err != nil {
				return err
			}
		}
	}
	if err == nil {
		_, err = decoder.Token()
	}
	if err != nil {
		return fatal("it is not valid JSON near byte %d: %v", decoder.InputOffset(), err)
	}
	return nil
}
