package source_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

const (
	// echo makes an item of each task's columns.
	echo  = "\npages.p = { include = ['Code', 'shop'], fields.title = 'h1' }\n"
	clean = "id,Code,shop\n1,00123,京东\n2,\"a,b\",\n"
)

var cleanItems = []string{`{"Code":"00123","shop":"京东","title":"1"}`, `{"Code":"a,b","shop":"","title":"2"}`}

// fromFile returns a crawl whose tasks come from a file. Keys are further keys of
// the tasks table, each after a comma.
func fromFile(t *testing.T, name, keys, content string) *crawltest.Crawl {
	return crawltest.New(t, crawltest.NewSite(t, nil).Numbered(), "tasks = { file = '"+name+"'"+keys+" }"+echo).Write(name, content)
}

const byID = ", url = 'SITE/p/{id}'"

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	gbk, _ := simplifiedchinese.GBK.NewEncoder().String(clean)
	for name, test := range map[string]struct{ keys, content string }{
		"clean.csv":      {"", clean},
		"windows.csv":    {"", "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n")},
		"mac.csv":        {"", strings.ReplaceAll(clean, "\n", "\r")},
		"utf16.txt":      {"", utf16},
		"gbk.csv":        {", encoding = 'gbk'", gbk},
		"semicolons.csv": {"", "sep=;\n ID ;CODE; Shop;\n1;00123;京东;\n;;;\n\n2;a,b"},
		"title.csv":      {"", "Tasks of week 1,,\n\n,,\n" + clean + "id,Code,shop\n"},
		"tabs.tsv":       {"", "\tid\tcode\tshop\n\t1\t 00123 \t京东\n\t2\ta,b\t\n"},
		"formulas.csv":   {"", "id, Code, shop\n1, \"=\"\"00123\"\"\", 京东\n2, \"a,b\",\n"},
		"totals.csv":     {"", "id,Code,shop\n1,=\"00123\",京东\n'2,\"a,b\",\n合计,2,\n"},
		"headless.csv":   {", columns = ['id', 'code', 'shop']", clean[strings.Index(clean, "\n")+1:]},
		"lines.jsonl":    {"", `{"ID": 1, "code": "00123", "shop": "京东"}` + "\n\n" + `{"id": "2", "Code": "a,b", "shop": ""}`},
		"array.json":     {"", `[{"id": 1, "Code": "00123", "shop": "京东"},` + "\n" + `{"id": 2, "Code": "a,b", "shop": ""}]`},
	} {
		t.Run(name, func(t *testing.T) {
			c := fromFile(t, name, byID+test.keys, test.content)
			testenv.Equal(t, c.Run().Counts.Tasks, 2)
			testenv.Equal(t, c.Items(), cleanItems)
		})
	}
}

func TestTotalMayBeAName(t *testing.T) {
	testenv.Equal(t, fromFile(t, "brands.csv", byID, "shop;id;code\nTotal;1;a\nShell;2;b\nTotal;;2\n").Run().Counts.Tasks, 2)
}

func TestListsOfURLs(t *testing.T) {
	for name, content := range map[string]string{
		"plain.txt":  "SITE/p/1\n\n# a comment\n  SITE/p/2,3;4\n",
		"header.csv": " URL \nSITE/p/1\nSITE/p/2,3;4",
		"title.txt":  "\n商品链接\nSITE/p/1\nSITE/p/2,3;4",
		"quoted.csv": "\"SITE/p/1\"\n\"SITE/p/2,3;4\"",
	} {
		t.Run(name, func(t *testing.T) {
			c := fromFile(t, name, "", content)
			testenv.Equal(t, c.Run().Counts.Tasks, 2)
			testenv.Contains(t, c.Items(), `"1"`, `"2,3;4"`)
		})
	}
}

func TestIDsSavedAsFloatsAreWholeAndVersionsStay(t *testing.T) {
	for content, want := range map[string]string{
		"id,Code\n7.0,1500.0\n,\n100234.0,2.0\n": `[{"Code":"1500.0","shop":null,"title":"7"} {"Code":"2.0","shop":null,"title":"100234"}]`,
		"id\n120.0\n":                            `"title":"120.0"`,
		"id\n2019.0\n2019.1\n":                   `"title":"2019.0"`,
	} {
		c := fromFile(t, "t.csv", byID, content)
		c.Run()
		testenv.Contains(t, c.Items(), want)
	}
}

func TestWorkbooks(t *testing.T) {
	c := fromFile(t, "tasks.xlsx", byID, "")
	book := excelize.NewFile()
	addSheet := func(sheet string) {
		_, err := book.NewSheet(sheet)
		testenv.Check(t, err)
		for cell, row := range map[string][]any{"A1": {"Week 1"}, "A3": {"ID", "Code", "shop"}, "A4": {1, 123, "京东"}, "A6": {2, "a,b"}} {
			testenv.Check(t, book.SetSheetRow(sheet, cell, &row))
		}
		zeros, _ := book.NewStyle(&excelize.Style{CustomNumFmt: new("00000")})
		testenv.Check(t, book.SetCellStyle(sheet, "B4", "B4", zeros))
		testenv.Check(t, book.SaveAs(filepath.Join(c.Dir, "tasks.xlsx")))
	}
	addSheet("一月")
	c.Run()
	testenv.Equal(t, c.Items(), cleanItems)
	grouped, _ := book.NewStyle(&excelize.Style{NumFmt: 3})
	date, _ := book.NewStyle(&excelize.Style{NumFmt: 14})
	testenv.Check(t, book.SetSheetRow("一月", "A7", &[]any{1234567, 46389, "京东", "a remark under no heading"}))
	testenv.Check(t, book.SetCellStyle("一月", "A7", "A7", grouped))
	testenv.Check(t, book.SetCellStyle("一月", "B7", "B7", date))
	testenv.Check(t, book.Save())
	c.Run()
	testenv.Contains(t, c.Items(), `{"Code":"2027-01-02","shop":"京东","title":"1234567"}`)
	addSheet("二月")
	testenv.Contains(t, c.Run().Reason, "一月, 二月", `sheet = "一月"`)
}

func TestMergedCellsCountForEachOfTheirRows(t *testing.T) {
	c := fromFile(t, "tasks.xlsx", byID, "")
	book := excelize.NewFile()
	_, err := book.NewSheet("ids")
	testenv.Check(t, err)
	testenv.Check(t, book.MergeCell("Sheet1", "B2", "B9"))
	for i, row := range [][]any{{"ID", "Code", "shop"}, {1, "a", "京东"}, {2, "b"}, {3}, {4, nil, "x"}, {5}} {
		testenv.Check(t, book.SetSheetRow("ids", fmt.Sprint("A", i+1), &row))
	}
	testenv.Check(t, book.MergeCell("ids", "B3", "B5"))
	testenv.Check(t, book.MergeCell("ids", "C2", "C4"))
	testenv.Check(t, book.MergeCell("ids", "B6", "C7"))
	// The size of the workbook makes no difference.
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	book.Pkg.Store("xl/media/noise.bin", noise)
	testenv.Check(t, book.SaveAs(filepath.Join(c.Dir, "tasks.xlsx")))
	c.Run()
	testenv.Contains(t, c.Items(), `{"Code":"a","shop":"京东","title":"1"}`, `{"Code":"b","shop":"京东","title":"2"}`,
		`{"Code":"b","shop":"京东","title":"3"}`, `{"Code":"b","shop":"x","title":"4"}`, `{"Code":"","shop":"","title":"5"}`)
}

func TestABadRowFailsAloneWithItsNumber(t *testing.T) {
	c := fromFile(t, "t.csv", byID, "id,Code\n1,a\n\n,b\n3,c,d\n1.23457E+17,e\n5,5\" disk\n6,f\n")
	testenv.Equal(t, c.Run().Counts.Failed, 3)
	testenv.Contains(t, c.Items(), `"Code":"5\" disk"`)
	testenv.Contains(t, c.Failures(), "t.csv row 4: {id} has no value", "row 5: it has more cells", "row 6: id is 1.23457E+17")
	c = fromFile(t, "t.jsonl", "", "{\"url\": \"SITE/p/1\"}\n{oops\n{\"link\": 1}")
	testenv.Equal(t, c.Run().Counts.Done, 1)
	testenv.Contains(t, c.Failures(), "row 2: it is not valid JSON", "row 3: {url} has no value")
}

func TestAFileThatIsUnclearStopsTheBatchAndNamesTheKey(t *testing.T) {
	for content, want := range map[string]string{
		"url,shop\nSITE/p/1,\xbe\xa9\xb6\xab\n":     `row 2 is not UTF-8; save the file as UTF-8, or set its encoding under tasks, such as encoding = "gbk"`,
		"link,shop\nSITE/p/1,a\n":                   `there is no column "url" (the columns are link, shop)`,
		"SITE/p/1,a\nSITE/p/2,b\n":                  `columns = ["url"]`,
		"url,URL\nSITE/p/1,SITE/p/2\n":              `two columns are called "url"`,
		"url,shop\nSITE/p/1,\"a\nSITE/p/2,b\nx,y\n": "a quote that opens in row 2 is never closed",
	} {
		summary := fromFile(t, "t.csv", "", content).Run()
		testenv.Equal(t, summary.State, batch.Stopped)
		testenv.Contains(t, summary.Reason, "t.csv", want)
	}
}

func TestRanges(t *testing.T) {
	site := crawltest.NewSite(t, nil)
	crawltest.New(t, site, "concurrency = 1\ntasks.urls = ['SITE/{09..10}/{40..0..20}']"+crawltest.Titles).Run()
	testenv.Equal(t, site.TakeURIs(), []string{"/09/40", "/09/20", "/09/0", "/10/40", "/10/20", "/10/0"})
}
