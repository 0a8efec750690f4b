package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/spider"
)

var pagesFolder = flag.String("real", "", "a `folder` of real pages: products/*.html, products.json and articles/*.html")

// initJob runs init on each labelled product page, and gives the F1 of what its spider then reads there.
func initJob() {
	if *pagesFolder == "" {
		fmt.Println("  left out: it needs -real")
		return
	}
	var labels map[string]struct{ Price, SKU []string }
	check(json.Unmarshal(must(os.ReadFile(*pagesFolder+"/products.json")), &labels))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		http.ServeFile(w, r, filepath.Join(*pagesFolder, "products", filepath.Base(r.URL.Path)))
	}))
	defer server.Close()
	tallies := map[string]*tally{"price": {}, "sku": {}}
	var slowest time.Duration
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		p := &project{dir: must(os.MkdirTemp(workDir, "project"))}
		slowest = max(slowest, measure(p.command("init", server.URL+"/"+name)).took)
		tried, _ := p.command("try", "site", "--format", "json").Output() // A failure gives no value.
		for field, want := range map[string][]string{"price": labels[name].Price, "sku": labels[name].SKU} {
			got := gjson.GetBytes(tried, "items.0.fields."+field)
			if !tallies[field].add(got, want) {
				fmt.Printf("  %s: %s is %.40s, not %q\n", name, field, got.Raw, want)
			}
		}
	}
	fmt.Printf("  F1 of price %.2f, of sku %.2f; the slowest took %.1f s\n", tallies["price"].f1(), tallies["sku"].f1(), slowest.Seconds())
}

// A tally counts the values that were given, those that were wanted, and those that were both.
type tally struct{ given, wanted, right float64 }

func (t *tally) add(got gjson.Result, labels []string) (isRight bool) {
	if !spider.Blank(got) {
		t.given++
	}
	if len(labels) > 0 {
		t.wanted++
	}
	if slices.ContainsFunc(labels, func(label string) bool { return isLabelled(got, label) }) {
		t.right++
		return true
	}
	return len(labels) == 0 && spider.Blank(got)
}

func (t *tally) f1() float64 { return 2 * t.right / (t.given + t.wanted) }
