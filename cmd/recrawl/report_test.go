//go:build unix

package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/mattn/go-runewidth"
	"github.com/xuri/excelize/v2"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestAReportNeedsOnlyTheMongoDBURI(t *testing.T) {
	t.Parallel()
	uri := testenv.MongoDB(t).URI
	site := crawltest.NewSite(t, map[string]string{"/": "<p id=1 class=京东自营><p id=2 class=京东自营><p id=3 class='=1+1'><p id=4 class='<b>x'>"})
	crawler := newProject(t, site.URL, quietZone()+"plugins.stats.mongo = '"+uri+"'\n"+strings.Replace(treeSpider, "/p/1", "/", 1))
	crawler.run(0, "run s")
	site.Set("/", "<p id=1 class=京东自营><p id=3 class='=1+1'><p id=4 class='<b>x'>")
	crawler.run(0, "run s")

	laptop := newProject(t, "", "")
	report := "report --to tomorrow --mongo " + uri
	testenv.Equal(t, laptop.rows(report, "source", "items"), []string{"<b>x 2", "=1+1 2", "京东自营 3"})

	table, _, _ := strings.Cut(laptop.run(0, report), "\n\n")
	lines := strings.Split(table, "\n")
	testenv.Equal(t, strings.Fields(lines[3])[1:4], []string{"京东自营", "3", "-1"})
	for _, line := range lines {
		testenv.Equal(t, runewidth.StringWidth(line), len(lines[0]))
	}

	laptop.run(0, report+" -o report.xlsx")
	book, err := excelize.OpenFile(filepath.Join(laptop.dir, "report.xlsx"))
	testenv.Check(t, err)
	defer func() { testenv.Check(t, book.Close()) }()
	totals, err := book.GetCols("Totals")
	testenv.Check(t, err)
	testenv.Equal(t, totals[:2], [][]string{{"source", "京东自营", "<b>x", "=1+1", "All sources"}, {"items", "3", "2", "2", "7"}})
	testenv.Equal(t, totals[len(totals)-2:], [][]string{{"batches", "2", "2", "2", "2"}, {"held_items", "0", "0", "0", "0"}})

	laptop.run(0, report+" -o report.html")
	b := newBrowser(t)
	b.open("file://" + filepath.Join(laptop.dir, "report.html"))
	b.await("Totals by source", "京东自营", "<b>x")
	testenv.Equal(t, b.charted(), []string{"京东自营 3", "<b>x 2", "=1+1 2"})
}
