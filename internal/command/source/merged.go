package source

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// A merge is cells of one column that all show the value of the first.
type merge struct {
	column, firstRow, lastRow int // from 1
	value                     string
}

// merges repeats values down a sheet's merged cells, given its rows in order.
type merges struct{ ahead, open []merge }

func (m *merges) fill(r *numberedRow) {
	for ; len(m.ahead) > 0 && m.ahead[0].firstRow <= r.number; m.ahead = m.ahead[1:] {
		if next := m.ahead[0]; next.firstRow == r.number && next.column <= len(r.cells) {
			next.value = r.cells[next.column-1]
			m.open = append(m.open, next)
		}
	}
	m.open = slices.DeleteFunc(m.open, func(open merge) bool { return open.lastRow < r.number })
	for _, open := range m.open {
		r.cells = append(r.cells, make([]string, max(0, open.column-len(r.cells)))...)
		r.cells[open.column-1] = open.value
	}
}

var mergeTag = regexp.MustCompile(`^(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+):([A-Z]+\d+)`)

// findMerges skims the sheet's XML, since excelize would hold all of its rows in memory to list them.
func findMerges(content *os.File, book *excelize.File, sheet string) (*merges, error) {
	part, err := openSheet(content, book, sheet)
	if err != nil {
		return nil, err
	}
	defer func() { _ = part.Close() }()
	var found []merge
	for tags := bufio.NewReaderSize(part, sampleBytes); err == nil || errors.Is(err, bufio.ErrBufferFull); {
		var tag []byte
		if tag, err = tags.ReadSlice('<'); !bytes.Contains(tag, []byte("mergeCell")) {
			continue
		}
		if corners := mergeTag.FindSubmatch(tag); corners != nil {
			column, first, badFirst := excelize.CellNameToCoordinates(string(corners[1]))
			_, last, badLast := excelize.CellNameToCoordinates(string(corners[2]))
			if bad := cmp.Or(badFirst, badLast); bad != nil {
				return nil, bad
			}
			if last > first {
				found = append(found, merge{column: column, firstRow: first, lastRow: last})
			}
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	slices.SortFunc(found, func(a, b merge) int { return a.firstRow - b.firstRow })
	return &merges{ahead: found}, nil
}

var errNoPart = errors.New("a part of the workbook is missing; save it again as .xlsx")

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
	open := func(ending string) (io.ReadCloser, error) {
		name := regexp.MustCompile(`(?i)(^|/)` + ending + `$`)
		for _, part := range archive.File {
			if name.MatchString(strings.ReplaceAll(part.Name, `\`, "/")) {
				return part.Open()
			}
		}
		return nil, errNoPart
	}
	list, err := open(`_rels/workbook\d*\.xml\.rels`)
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
				return open(regexp.QuoteMeta(strings.TrimLeft(part.Target, "./")))
			}
		}
	}
	return nil, errNoPart
}
