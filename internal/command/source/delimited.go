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
	records.Comma = delimiter
	records.FieldsPerRecord = -1 // rows may differ in length
	records.TrimLeadingSpace = !unicode.IsSpace(delimiter)
	return records
}

// sampleRows returns up to count rows, and passes over those with bad quotes.
func sampleRows(sample string, delimiter rune, count int) (rows []numberedRow) {
	records := newCSV(strings.NewReader(sample), delimiter)
	for len(rows) < count {
		cells, err := records.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			line, _ := records.FieldPos(0)
			rows = append(rows, numberedRow{line, cells})
		}
	}
	return rows
}

// readDelimited reads a table such as CSV, or a list of URLs without a header.
func (f *file) readDelimited(text io.Reader, sample string, to *sink) error {
	guess := f.guessLayout(sample, to)
	if guess.header == nil {
		if titles, isList := f.listOfURLs(sample, to); isList {
			return f.readLines(text, titles, to)
		}
		return noHeader(guess.widestRows, to)
	}
	if err := guess.header.check(to); err != nil {
		return err
	}
	return f.readRecords(text, guess.delimiter, guess.header, to)
}

// A layout is how a delimited file is split.
type layout struct {
	header    *header // nil if no delimiter gives one
	delimiter rune
	// widestRows is the sample split into the most cells, to explain a missing header.
	widestRows []numberedRow
}

// guessLayout takes the delimiter that gives the widest header or, where the
// config names the columns, the one whose rows fit those best.
func (f *file) guessLayout(sample string, to *sink) (best layout) {
	candidates := string(noDelimiter) + delimiters
	if f.delimiter != "" {
		candidates = f.delimiter
	}
	bestScore := 0
	for _, delimiter := range candidates {
		rows := sampleRows(sample, delimiter, maxHeaderRow+f.headerRow)
		score := f.scoreRows(rows)
		if h := f.findHeader(rows, to); h != nil {
			isWidest := best.header == nil || len(h.names) > len(best.header.names)
			fitsBest := f.columns != nil && score > bestScore
			if isWidest || fitsBest {
				best.header = h
				best.delimiter = delimiter
			}
		}
		if score > bestScore {
			best.widestRows = rows
			bestScore = score
		}
	}
	return best
}

// scoreRows counts cells. A row that does not fit the configured columns counts as -1.
func (f *file) scoreRows(rows []numberedRow) (score int) {
	for _, r := range rows {
		if f.columns == nil || len(r.cells) == len(f.columns) {
			score += len(r.cells)
		} else {
			score--
		}
	}
	return score
}

// listOfURLs reports whether a file without a header is one URL a line, and how
// many lines of title stand above those.
func (f *file) listOfURLs(sample string, to *sink) (titles int, isList bool) {
	lines := strings.Split(strings.TrimSpace(sample), "\n")
	firstURL := slices.IndexFunc(lines, startsAsURL.MatchString)
	if firstURL < 0 || !to.needsOnlyURL() {
		return 0, false
	}
	// In a .txt file, any delimiter but a tab is taken as part of the URL.
	suspects := delimiters
	if strings.EqualFold(filepath.Ext(f.path), ".txt") {
		suspects = "\t"
	}
	for _, delimiter := range suspects {
		if splitsEveryURL(lines, delimiter) {
			return 0, false
		}
	}
	for titles < firstURL && isTitle(lines[titles]) {
		titles++
	}
	leadingSpace, _, _ := strings.Cut(sample, lines[0])
	return titles + strings.Count(leadingSpace, "\n"), true
}

// splitsEveryURL reports whether each line that starts as a URL has several cells.
func splitsEveryURL(lines []string, delimiter rune) bool {
	for _, line := range lines {
		isOneCell := !strings.ContainsRune(line, delimiter) || quotedWhole(line)
		if isOneCell && startsAsURL.MatchString(line) {
			return false
		}
	}
	return true
}

// isTitle reports whether a line is blank or reads as words. Any other line may be
// a mistyped URL, and is left to fail where the user sees it.
func isTitle(line string) bool {
	isPhrase := strings.ContainsAny(strings.TrimSpace(line), " :") && !strings.Contains(line, "/")
	hasNonASCII := utf8.RuneCountInString(line) < len(line)
	return line == "" || isPhrase || hasNonASCII
}

func quotedWhole(line string) bool {
	return strings.HasPrefix(line, `"`) && strings.Count(line, `"`) == 2 && strings.HasSuffix(strings.TrimSpace(line), `"`)
}

func (f *file) readRecords(text io.Reader, delimiter rune, h *header, to *sink) error {
	var unread bytes.Buffer // the text from the start of the next record
	records := newCSV(io.TeeReader(text, &unread), delimiter)
	records.ReuseRecord = true
	for {
		start := records.InputOffset()
		cells, err := records.Read()
		source := unread.Next(int(records.InputOffset() - start))
		syntaxErr, isSyntaxErr := errors.AsType[*csv.ParseError](err)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case isSyntaxErr && syntaxErr.Line > syntaxErr.StartLine:
			return fatal("a quote that opens in row %d is never closed, and would swallow the rows below it", syntaxErr.StartLine)
		case isSyntaxErr:
			// Its quotes are part of its values, as in 5" disk.
			cells = strings.Split(strings.Trim(string(source), "\n"), string(delimiter))
			err = f.addCells(h, numberedRow{syntaxErr.Line, cells}, to)
		case err == nil:
			line, _ := records.FieldPos(0)
			err = f.addCells(h, numberedRow{line, cells}, to)
		}
		if err != nil {
			return err
		}
	}
}
