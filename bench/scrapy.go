package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

// scrapyJob runs one project under Scrapy, and unchanged under recrawl.
func scrapyJob() {
	if *scrapy == "" {
		fmt.Println("  it needs -scrapy")
		return
	}
	s := htmlSite(*pages, usualPage)
	defer s.close()
	origin := s.listen(false).URL
	folder := must(filepath.Abs("scrapy_project"))
	var c comparison
	for range *runs {
		crawl := exec.Command(*scrapy, "-m", "scrapy", "crawl", "s", "-a", "origin="+origin, "-a", fmt.Sprint("count=", *pages), "-o", "-:jsonl")
		crawl.Dir = folder
		c.add("Scrapy", peer(crawl, origin, *pages))
		for processes := 1; processes <= 2; processes++ {
			p := newProject(fmt.Sprintf("plugin = 'scrapy'\nvars = { origin = %q, count = %d }\n"+
				"[plugins.scrapy]\nproject = %q\npython = %q\nprocesses = %d", origin, *pages, folder, *scrapy, processes))
			c.add(fmt.Sprintf("recrawl, processes = %d", processes), p.run(*pages, 1))
			s.week.Store(2)
			c.add(fmt.Sprintf("recrawl, processes = %d, refresh", processes), p.run(*pages, 2))
			s.week.Store(1)
			p.remove()
		}
	}
	c.print(*pages, "pages")
}
