package source

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

type jsonLayout int

const (
	notJSON jsonLayout = iota
	// jsonLines has a value on each line, so that a bad line can fail alone.
	jsonLines
	// jsonDocument is an array, or objects that span lines.
	jsonDocument
)

var (
	arrayOfRows     = regexp.MustCompile(`^\[\s*[{"\]]`)
	multilineObject = regexp.MustCompile(`^\{\s*\n\s*"`)
)

// findJSON tells the layout from a file's name and its first line that is no comment.
// The offset is that of this line.
func (f *file) findJSON(start string) (layout jsonLayout, offset int) {
	for line := range strings.Lines(start) {
		if !isBlankOrComment(trimLine(line)) {
			break
		}
		offset += len(line)
	}
	start = strings.TrimSpace(start[offset:])
	extension := strings.ToLower(filepath.Ext(f.path))
	namedLines := slices.Contains([]string{".jsonl", ".ndjson", ".jl"}, extension)
	namedJSON := namedLines || extension == ".json"
	switch {
	case namedJSON && strings.HasPrefix(start, "["), arrayOfRows.MatchString(start), multilineObject.MatchString(start):
		return jsonDocument, offset
	case namedLines, strings.HasPrefix(start, "{"), namedJSON && strings.Contains(start, "\n{"):
		return jsonLines, offset
	default:
		return notJSON, 0
	}
}

// readJSONLines makes a bad row of a line that is neither JSON nor a URL. The line is
// known by its number alone, since its text may hold a secret.
func (f *file) readJSONLines(text io.Reader, to *sink) error {
	rows := jsonRows{to: to}
	err := scanLines(text, func(number int, line string) error {
		value := strings.TrimSuffix(line, ",")
		switch {
		case json.Valid([]byte(value)):
			return rows.add(f.where(number), gjson.Parse(value))
		case startsAsURL.MatchString(line) && to.needsOnlyURL():
			return to.addLine(f.where(number), line)
		default:
			return to.add(row{where: f.where(number), err: errNotJSON})
		}
	})
	if err != nil {
		return err
	}
	return rows.flush()
}

// readJSONDocument reads the arrays, or the objects, that start at offset. There are
// several arrays where files were joined.
func (f *file) readJSONDocument(text *bufio.Reader, offset int, to *sink) error {
	start, _ := text.Peek(text.Buffered()) // these bytes are there
	hasArrays := bytes.HasPrefix(bytes.TrimSpace(start[offset:]), []byte("["))
	if _, err := text.Discard(offset); err != nil {
		return err
	}
	d := jsonDocumentReader{file: f, decoder: json.NewDecoder(text), offset: int64(offset), rows: jsonRows{to: to}}
	read := d.readRow
	if hasArrays {
		read = d.readArray
	}
	for !d.onlyCommentsFollow(text) {
		if err := read(); err != nil {
			return err
		}
	}
	return d.rows.flush()
}

type jsonDocumentReader struct {
	file    *file
	decoder *json.Decoder
	offset  int64 // of the decoder's input in the file
	rows    jsonRows
	count   int
	arrays  int // that have been read to their end
}

// onlyCommentsFollow reports whether the decoder is near the end of text, with no row left.
func (d *jsonDocumentReader) onlyCommentsFollow(text *bufio.Reader) bool {
	unread, err := text.Peek(sampleBytes)
	if !errors.Is(err, io.EOF) {
		return false
	}
	lines := bufio.NewScanner(io.MultiReader(d.decoder.Buffered(), bytes.NewReader(unread)))
	for lines.Scan() {
		if !isBlankOrComment(trimLine(lines.Text())) {
			return false
		}
	}
	return lines.Err() == nil
}

func (d *jsonDocumentReader) invalid(err error) error {
	return fatal("it is not valid JSON near byte %d: %v", d.offset+d.decoder.InputOffset(), err)
}

func (d *jsonDocumentReader) readArray() error {
	opening, err := d.decoder.Token()
	if err != nil {
		return d.invalid(err)
	}
	if opening != json.Delim('[') {
		return d.invalid(errors.New("there is more after the end of the array"))
	}
	for d.decoder.More() {
		if err := d.readRow(); err != nil {
			return err
		}
	}
	if _, err := d.decoder.Token(); err != nil { // the closing bracket
		return d.invalid(err)
	}
	d.arrays++
	return nil
}

func (d *jsonDocumentReader) readRow() error {
	var raw json.RawMessage
	if err := d.decoder.Decode(&raw); err != nil {
		return d.invalid(err)
	}
	d.count++
	if err := checkText(d.count, string(raw)); err != nil {
		return err
	}
	value := gjson.ParseBytes(raw)
	if d.arrays > 0 && !value.IsObject() {
		return fatal("it has several arrays of bare values, which may be rows or lists; write each row as an object")
	}
	return d.rows.add(d.file.where(d.count), value)
}
