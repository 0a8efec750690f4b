//go:build unix

package main

import (
	"bytes"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/recrawl/recrawl/internal/command/shop"
	"github.com/recrawl/recrawl/internal/testenv"
)

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestTheLibraryExample(t *testing.T) {
	t.Parallel()
	printed := newProject(t, "", "").startCommand(filepath.Join(programs, "library"), serve(t, shop.New())).wait(0)
	testenv.Equal(t, strings.Count(printed, "\n"), shop.Books)
	testenv.Contains(t, printed, `{"sku":"B0001","name":"茶经: 图解 1"}`)
}

func TestTheShopExamples(t *testing.T) {
	for spider, want := range map[string]struct {
		count         int
		fields, first string
	}{
		"reviews": {shop.Books, "sku name price reviews", "B0001 茶经: 图解 1 26.31 [map[stars:2 text:还可以]]"},
		"search":  {shop.Books, "id price", "1 26.31"},
		"members": {20, "sku price", "B0001 26.31"},
		"app":     {20, "sku name", "B0001 茶经: 图解 1"},
	} {
		t.Run(spider, func(t *testing.T) {
			t.Parallel()
			if spider == "app" {
				testenv.Chromium(t)
			}
			p := newProject(t, serve(t, shop.New()), example(t, "shop/config.toml"))
			p.env = []string{"SHOP_PASSWORD=open-sesame"}
			p.run(0, "run "+spider)
			rows := p.rows("export "+spider, strings.Fields(want.fields)...)
			testenv.Equal(t, []any{len(rows), rows[0]}, []any{want.count, want.first})
		})
	}
}

// installed returns the HTML files of a Debian package by their URL path.
func installed(t *testing.T, pattern, debianPackage string) map[string][]byte {
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		testenv.Missing(t, debianPackage, "apt-get install "+debianPackage)
	}
	files := map[string][]byte{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		testenv.Check(t, err)
		files["/"+filepath.Base(path)] = content
	}
	return files
}

func serveFiles(t *testing.T, files map[string][]byte) string {
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		if files[r.URL.Path] == nil {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write(files[r.URL.Path])
	}))
}

func TestThePostgreSQLManualGivesAnItemForEachLinkedPage(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	files := installed(t, "/usr/share/doc/postgresql-doc-15/html/*.html", "postgresql-doc-15")
	// The expected pages and titles are found without recrawl's parser.
	link := regexp.MustCompile(`<a [^>]*href="([^"#:/]+\.html)`)
	titleElement := regexp.MustCompile(`(?s)<title>(.*?)</title>`)
	var want []string
	pages := []string{"/index.html"}
	// The list of pages grows as their links are read.
	for i := 0; i < len(pages); i++ {
		page := pages[i]
		title := html.UnescapeString(string(titleElement.FindSubmatch(files[page])[1]))
		want = append(want, page+" "+strings.Join(strings.Fields(title), " "))
		for _, match := range link.FindAllSubmatch(files[page], -1) {
			if to := "/" + string(match[1]); files[to] != nil && !slices.Contains(pages, to) {
				pages = append(pages, to)
			}
		}
	}
	testenv.Equal(t, len(want) > 1100, true)

	uri := testenv.MongoDB(t).URI
	p := newProject(t, serveFiles(t, files), quietZone()+example(t, "postgresql-doc/config.toml"))
	p.env = []string{"MONGO_URI=" + uri}
	p.run(0, "run manual")
	testenv.Equal(t, slices.Sorted(slices.Values(p.rows("export manual", "_url", "title"))), slices.Sorted(slices.Values(want)))
	testenv.Equal(t, p.rows("report", "source", "items"), []string{fmt.Sprint("postgresql-doc ", len(want))})
	for collection, field := range map[string]string{"batch_stats": "item_scraped_count", "daily_stats": "items"} {
		count, err := testenv.OpenMongo(t, uri).Collection(collection).CountDocuments(t.Context(), bson.M{"spider": "manual", "batch": 1, field: len(want)})
		testenv.Check(t, err)
		testenv.Equal(t, count, 1)
	}
	t.Logf("%d of %d files are linked", len(want), len(files))
}

func TestTheDebianReferenceReadsTheSameInGB18030(t *testing.T) {
	t.Parallel()
	shipped := installed(t, "/usr/share/debian-reference/*.zh-cn.html", "debian-reference-zh-cn")
	converted := map[string][]byte{}
	for name, content := range shipped {
		var err error
		converted[name], err = simplifiedchinese.GB18030.NewEncoder().Bytes(bytes.Replace(content, []byte("UTF-8"), []byte("GB18030"), 2))
		testenv.Check(t, err)
	}
	var items [][]string
	for _, files := range []map[string][]byte{shipped, converted} {
		p := newProject(t, serveFiles(t, files), example(t, "debian-reference/config.toml"))
		p.run(0, "run reference")
		items = append(items, p.rows("export reference", "chapter", "heading", "opening"))
	}
	testenv.Equal(t, items[1], items[0])
	testenv.Equal(t, len(items[0]) > 400, true)
	testenv.Contains(t, items[0], "1.1. 控制台基础")
}
