package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const realRules = `fields.title = "title"
fields.description = "meta[name=description]::attr(content)"
fields.h1 = "h1"
fields.h2 = { css = "h2", all = true }`

// realJob crawls saved pages of real sites, with fields from all over each. Every page has a new token in the second week.
func realJob() {
	if *pagesFolder == "" {
		fmt.Println("  left out: it needs -real")
		return
	}
	const count = 2000
	for _, kind := range []string{"products", "articles"} {
		fmt.Println(" ", kind)
		files := must(filepath.Glob(filepath.Join(*pagesFolder, kind, "*.html")))
		s := repeatingSite(count, len(files), func(n, week int) string {
			return string(must(os.ReadFile(files[n]))) + fmt.Sprintf("<!-- token %d -->", week)
		})
		origin := s.listen(false).URL
		var c comparison
		for range *runs {
			c.add("Colly", collyOnRealPages(origin, count))
			p := &project{dir: must(os.MkdirTemp(workDir, "project"))}
			p.write("config.toml", "[spiders.s]\nchecks = false\n"+spiderOver(origin, count, realRules))
			c.add("recrawl, first crawl", p.runCounting(count))
			s.week.Store(2)
			c.add("recrawl, refresh", p.runCounting(count))
			s.week.Store(1)
			p.remove()
		}
		s.close()
		c.print(count, "pages")
	}
}

// largeJob has pages of 10 MiB on 8 hosts, under default settings.
func largeJob() {
	const hosts, each = 8, 4
	s := repeatingSite(hosts*each, 1, func(_, week int) string { return productPage(1, week, 10<<20, "utf-8") })
	defer s.close()
	var urls []string
	for i := range hosts {
		urls = append(urls, fmt.Sprintf(`"%s/p/{%d..%d}"`, s.listen(false).URL, i*each+1, (i+1)*each))
	}
	for _, field := range []string{`"h1"`, `{ xpath = "count(//div)" }`} {
		p := &project{dir: must(os.MkdirTemp(workDir, "project"))}
		p.write("config.toml", fmt.Sprintf("[spiders.s]\ntasks.urls = [%s]\npages.p.fields.a = %s", strings.Join(urls, ","), field))
		show(field, p.runCounting(hosts*each), hosts*each, "pages", "")
		p.remove()
	}
}

// repeatingSite serves count pages, of which only so many are distinct.
func repeatingSite(count, distinct int, page func(n, week int) string) *site {
	s := &site{gzipped: make([][2][]byte, count+1), isUTF8: true}
	for id := range s.gzipped {
		if id < distinct {
			s.gzipped[id] = [2][]byte{gzipped(page(id, 1)), gzipped(page(id, 2))}
		} else {
			s.gzipped[id] = s.gzipped[id%distinct]
		}
	}
	return s
}

func collyOnRealPages(origin string, count int) sample {
	var items bytes.Buffer
	command := exec.Command(program("colly"), "real")
	command.Stdin = urlsOf(origin, count)
	command.Stdout = &items
	s := measure(command)
	checkLines("Colly", items.Bytes(), count)
	return s
}

// runCounting times one batch, and checks only that its pages gave items.
func (p *project) runCounting(count int) sample {
	s := measure(p.command("run", "s"))
	checkLines("recrawl", must(p.command("export", "s").Output()), count)
	return s
}

// checkLines allows for the few real pages that have none of the fields.
func checkLines(who string, items []byte, count int) {
	if lines := bytes.Count(items, []byte("\n")); lines < count*98/100 {
		log.Panicf("%s gave %d items for %d pages", who, lines, count)
	}
}
