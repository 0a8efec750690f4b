package export_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

func TestItemsOfTwoRulesShareTheColumns(t *testing.T) {
	c := crawltest.New(t, crawltest.NewSite(t, map[string]string{"/": "<h1>1</h1><a href=/2></a>", "/2": "<h1>2</h1><b>x</b>"}), `key = ['a']
tasks = { urls = ['SITE/'], page = 'one' }
pages.one = { fields.a = 'h1', follow = { css = 'a', page = 'two' } }
pages.two.fields = { b = 'b', a = 'h1' }`)
	c.Run()
	write := func(items export.Items, format string) string {
		items.Store = c.Store
		items.Batch = 1
		items.Zone = time.UTC
		var out strings.Builder
		_, err := items.Write(t.Context(), format, &out)
		testenv.Check(t, err)
		return regexp.MustCompile(`\d{4}-\S{14}Z`).ReplaceAllString(strings.ReplaceAll(out.String(), c.Site.URL, ""), "T")
	}
	testenv.Equal(t, write(export.Items{Order: []string{"b", "a"}}, export.CSV), "b,a,_key,_source,_url,_batch,_scraped_at\n,1,1,s,/,1,T\nx,2,2,s,/2,1,T\n")
	testenv.Equal(t, write(export.Items{Page: "two"}, export.JSONLines), `{"b":"x","a":"2","_key":"2","_source":"s","_url":"/2","_batch":1,"_scraped_at":"T"}`+"\n")
	testenv.Equal(t, write(export.Items{Since: time.Now().Add(time.Hour)}, export.JSON), "[]\n")
}

func written(t *testing.T, format string, columns []string, rows ...spider.Fields) *bytes.Buffer {
	var out bytes.Buffer
	w := export.NewWriter(format, &out, columns)
	for _, row := range rows {
		testenv.Check(t, w.Write(row))
	}
	testenv.Check(t, w.Close())
	return &out
}

func TestTextStaysTextAndNumbersStayNumbers(t *testing.T) {
	columns := []string{"=f", "n", "id", "code", "list"}
	row := spider.NewFields("=f", "=1+1", "n", -5, "id", int64(9007199254740993), "code", "00123", "list", []string{"<script>"})
	testenv.Equal(t, written(t, export.CSV, columns, row).String(), "'=f,n,id,code,list\n'=1+1,-5,9007199254740993,00123,\"[\"\"<script>\"\"]\"\n")

	book, err := excelize.OpenReader(written(t, export.XLSX, columns, row))
	testenv.Check(t, err)
	rows, err := book.GetRows("Sheet1")
	testenv.Check(t, err)
	testenv.Equal(t, rows, [][]string{columns, {"=1+1", "-5", "9007199254740993", "00123", `["<script>"]`}})
	formula, _ := book.GetCellFormula("Sheet1", "A2")
	text, _ := book.GetCellType("Sheet1", "A2")
	number, _ := book.GetCellType("Sheet1", "B2")
	testenv.Equal(t, []any{formula, text, number}, []any{"", excelize.CellTypeInlineString, excelize.CellTypeUnset})

	err = export.NewWriter(export.XLSX, io.Discard, columns).Write(spider.NewFields("code", strings.Repeat("x", 40_000)))
	testenv.Contains(t, err, "code", "32767")
}

func TestTablesLineUpChineseAndDisarmEscapes(t *testing.T) {
	got := written(t, export.Table, []string{"source", "n"}, spider.NewFields("source", "京东商城", "n", 5), spider.NewFields("source", "a\x1b[2J", "n", 120))
	testenv.Equal(t, got.String(), "SOURCE      N\n京东商城    5\na [2J     120\n")
}

func TestAFileIsReplacedOnlyWhenComplete(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.csv")
	testenv.Check(t, os.WriteFile(path, []byte("old"), 0o600))
	for _, test := range []struct {
		failure error
		want    string
	}{
		{errors.New("disk full"), "old"},
		{nil, "new"},
	} {
		err := export.ToFile(path, func(w io.Writer) error {
			_, err := io.WriteString(w, "new")
			return errors.Join(err, test.failure)
		})
		content, _ := os.ReadFile(path)
		entries, _ := os.ReadDir(filepath.Dir(path))
		testenv.Equal(t, []any{errors.Is(err, test.failure), string(content), len(entries)}, []any{true, test.want, 1})
	}
}
