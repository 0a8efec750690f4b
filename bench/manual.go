package main

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
)

// manualJob crawls real pages, by their links, with the default limits.
func manualJob() {
	const folder = "/usr/share/doc/postgresql-doc-15/html"
	if _, err := os.Stat(folder); err != nil {
		fmt.Println("  left out: it needs Debian's postgresql-doc-15")
		return
	}
	server := httptest.NewServer(http.FileServer(http.Dir(folder)))
	defer server.Close()
	var c contest
	var count int
	for range *runs {
		p := &project{dir: must(os.MkdirTemp(workDir, "project"))}
		p.write("config.toml", fmt.Sprintf("[spiders.s]\ntasks.urls = '%s/index.html'\npages.p = { fields.title = 'title', follow = { css = 'a[href]', match = '\\.html$' } }", server.URL))
		c.add("first crawl", measure(p.command("run", "s")))
		c.add("refresh", measure(p.command("run", "s")))
		if count = strings.Count(string(must(p.command("export", "s").Output())), "\n"); count != len(must(filepath.Glob(folder+"/*.html"))) {
			log.Panicf("the manual gave %d items", count)
		}
	}
	c.print(count, "pages")
}
