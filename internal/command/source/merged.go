package source

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// A mergedRange is cells of one column that all show the value of the first.
type mergedRange struct {
	column, firstRow, lastRow int // from 1
	value                     string
}

// A mergeFiller repeats values down a sheet's merged cells, given its rows in order.
type mergeFiller struct {
	ahead []mergedRange // not reached yet, in order of their first row
	open  []mergedRange // reached, and not known to have ended
}

func (m *mergeFiller) fill(r *numberedRow) {
	for len(m.ahead) > 0 && m.ahead[0].firstRow <= r.number {
		next := m.ahead[0]
		m.ahead = m.ahead[1:]
		if next.firstRow == r.number && next.column <= len(r.cells) {
			next.value = r.cells[next.column-1]
			m.open = append(m.open, next)
		}
	}
	m.open = slices.DeleteFunc(m.open, func(open mergedRange) bool { return open.lastRow < r.number })
	for _, open := range m.open {
		r.cells = append(r.cells, make([]string, max(0, open.column-len(r.cells)))...)
		r.cells[open.column-1] = open.value
	}
}

var mergeTag = regexp.MustCompile(`^(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+):([A-Z]+\d+)`)

// findMerges scans the sheet's XML, since excelize would hold all of its rows in memory to list them.
func findMerges(content *os.File, book *excelize.File, sheet string) (*mergeFiller, error) {
	part, err := openSheet(content, book, sheet)
	if err != nil {
		return nil, err
	}
	defer func() { _ = part.Close() }()
	var found []mergedRange
	tags := bufio.NewReaderSize(part, sampleBytes)
	for {
		// A text that overfills the buffer is a cell's, and is passed over in pieces.
		tag, readErr := tags.ReadSlice('<')
		merged, err := parseMergeTag(tag)
		if err != nil {
			return nil, err
		}
		if merged.lastRow > merged.firstRow {
			found = append(found, merged)
		}
		if errors.Is(readErr, io.EOF) {
			break
		}
		if readErr != nil && !errors.Is(readErr, bufio.ErrBufferFull) {
			return nil, readErr
		}
	}
	slices.SortFunc(found, func(a, b mergedRange) int { return a.firstRow - b.firstRow })
	return &mergeFiller{ahead: found}, nil
}

// parseMergeTag returns the zero range for any tag but <mergeCell>.
func parseMergeTag(tag []byte) (mergedRange, error) {
	if !bytes.Contains(tag, []byte("mergeCell")) { // much quicker than the pattern
		return mergedRange{}, nil
	}
	corners := mergeTag.FindSubmatch(tag)
	if corners == nil {
		return mergedRange{}, nil
	}
	column, firstRow, err := excelize.CellNameToCoordinates(string(corners[1]))
	if err != nil {
		return mergedRange{}, err
	}
	_, lastRow, err := excelize.CellNameToCoordinates(string(corners[2]))
	if err != nil {
		return mergedRange{}, err
	}
	return mergedRange{column: column, firstRow: firstRow, lastRow: lastRow}, nil
}

var errNoPart = errors.New("a part of the workbook is missing; save it again as .xlsx")

// openPart opens the first file in a workbook whose path ends as a regular expression says.
func openPart(archive *zip.Reader, ending string) (io.ReadCloser, error) {
	name := regexp.MustCompile(`(?i)(^|/)` + ending + `$`)
	for _, part := range archive.File {
		if name.MatchString(strings.ReplaceAll(part.Name, `\`, "/")) {
			return part.Open()
		}
	}
	return nil, errNoPart
}

// openSheet follows the workbook's list of parts to a sheet's XML.
func openSheet(content *os.File, book *excelize.File, sheet string) (io.ReadCloser, error) {
	info, err := content.Stat()
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(content, info.Size())
	if err != nil {
		return nil, err
	}
	list, err := openPart(archive, `_rels/workbook\d*\.xml\.rels`)
	if err != nil {
		return nil, err
	}
	defer func() { _ = list.Close() }()
	var parts struct {
		Relationship []struct {
			ID     string `xml:"Id,attr"`
			Target string `xml:",attr"`
		}
	}
	if err := xml.NewDecoder(list).Decode(&parts); err != nil {
		return nil, err
	}
	for _, listed := range book.WorkBook.Sheets.Sheet {
		for _, part := range parts.Relationship {
			if listed.Name == sheet && part.ID == listed.ID {
				return openPart(archive, regexp.QuoteMeta(strings.TrimLeft(part.Target, "./")))
			}
		}
	}
	return nil, errNoPart
}
