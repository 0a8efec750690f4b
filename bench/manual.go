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

const manualConfig = `[spiders.s]
tasks.urls = '%s/index.html'
pages.p = { fields.title = 'title', follow = { css = 'a[href]', match = '\.html$' } }`

// manualJob crawls real pages, by their links, with the default limits.
func manualJob() {
	const folder = "/usr/share/doc/postgresql-doc-15/html"
	if _, err := os.Stat(folder); err != nil {
		fmt.Println("  left out: it needs Debian's postgresql-doc-15")
		return
	}
	server := httptest.NewServer(http.FileServer(http.Dir(folder)))
	defer server.Close()
	var c comparison
	count := len(must(filepath.Glob(folder + "/*.html")))
	for range *runs {
		p := &project{dir: must(os.MkdirTemp(workDir, "project"))}
		p.write("config.toml", fmt.Sprintf(manualConfig, server.URL))
		c.add("first crawl", measure(p.command("run", "s")))
		c.add("refresh", measure(p.command("run", "s")))
		exported := must(p.command("export", "s").Output())
		if items := strings.Count(string(exported), "\n"); items != count {
			log.Panicf("the manual gave %d items", items)
		}
	}
	c.print(count, "pages")
}
