package source

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	delimiters = ",;\t|"
	// noDelimiter reads each line as one cell, since a URL may hold any of those.
	noDelimiter = '\x1f'
)

var startsAsURL = regexp.MustCompile(`(?i)^[\s"]*https?://`)

func newCSV(text io.Reader, delimiter rune) *csv.Reader {
	records := csv.NewReader(text)
	records.Comma, records.FieldsPerRecord = delimiter, -1
	records.TrimLeadingSpace = !unicode.IsSpace(delimiter)
	return records
}

func sampleRows(sample string, delimiter rune, count int) (rows []numberedRow) {
	for records := newCSV(strings.NewReader(sample), delimiter); len(rows) < count; {
		cells, err := records.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err == nil {
			line, _ := records.FieldPos(0)
			rows = append(rows, numberedRow{line, cells})
		}
	}
	return rows
}

// readDelimited takes the delimiter that gives the widest header.
func (f *file) readDelimited(text io.Reader, sample string, to *sink) error {
	candidates := string(noDelimiter) + delimiters
	if f.delimiter != "" {
		candidates = f.delimiter
	}
	var best *header
	var delimiter rune
	var widest []numberedRow
	most := 0
	for _, candidate := range candidates {
		rows := sampleRows(sample, candidate, headerRows+f.headerRow)
		cells := 0
		for _, r := range rows {
			if cells += len(r.cells); f.columns != nil && len(r.cells) != len(f.columns) {
				cells -= len(r.cells) + 1
			}
		}
		h := f.findHeader(rows, to)
		if h != nil && (best == nil || len(h.names) > len(best.names) || f.columns != nil && cells > most) {
			best, delimiter = h, candidate
		}
		if cells > most {
			widest, most = rows, cells
		}
	}
	if best == nil {
		if titles, isList := f.listOfURLs(sample, to); isList {
			return f.readLines(text, titles, to)
		}
		return noHeader(widest, to)
	}
	if err := best.check(to); err != nil {
		return err
	}
	return f.readRecords(text, delimiter, best, to)
}

// listOfURLs reports whether a file without a header is one URL a line, and how
// many lines of title stand above those.
func (f *file) listOfURLs(sample string, to *sink) (titles int, isList bool) {
	lines := strings.Split(strings.TrimSpace(sample), "\n")
	first := slices.IndexFunc(lines, startsAsURL.MatchString)
	if first < 0 || !slices.Equal(to.needed, []string{"url"}) {
		return 0, false
	}
	isTable := !strings.EqualFold(filepath.Ext(f.path), ".txt")
	for _, delimiter := range delimiters {
		lacksIt := func(line string) bool {
			return startsAsURL.MatchString(line) && (!strings.ContainsRune(line, delimiter) || quotedWhole(line))
		}
		if (isTable || delimiter == '\t') && !slices.ContainsFunc(lines, lacksIt) {
			return 0, false
		}
	}
	// A line that may be a mistyped URL is left to fail where it shows.
	isTitle := func(line string) bool {
		return line == "" || strings.ContainsAny(strings.TrimSpace(line), " :") && !strings.Contains(line, "/") || utf8.RuneCountInString(line) < len(line)
	}
	for titles < first && isTitle(lines[titles]) {
		titles++
	}
	blank, _, _ := strings.Cut(sample, lines[0])
	return titles + strings.Count(blank, "\n"), true
}

func quotedWhole(line string) bool {
	return strings.HasPrefix(line, `"`) && strings.Count(line, `"`) == 2 && strings.HasSuffix(strings.TrimSpace(line), `"`)
}

func (f *file) readRecords(text io.Reader, delimiter rune, h *header, to *sink) error {
	var unread bytes.Buffer // the text from the start of the next record
	records := newCSV(io.TeeReader(text, &unread), delimiter)
	for records.ReuseRecord = true; ; {
		start := records.InputOffset()
		cells, err := records.Read()
		source := unread.Next(int(records.InputOffset() - start))
		bad, isBad := errors.AsType[*csv.ParseError](err)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case isBad && bad.Line > bad.StartLine:
			return fatal("a quote that opens in row %d is never closed, and would swallow the rows below it", bad.StartLine)
		case isBad:
			// Its quotes are part of its values, as in 5" disk.
			err = f.addCells(h, numberedRow{bad.Line, strings.Split(strings.Trim(string(source), "\n"), string(delimiter))}, to)
		case err == nil:
			line, _ := records.FieldPos(0)
			err = f.addCells(h, numberedRow{line, cells}, to)
		}
		if err != nil {
			return err
		}
	}
}
