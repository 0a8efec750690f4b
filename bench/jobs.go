package main

import (
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/text/encoding/simplifiedchinese"
)

const (
	pageSize = 25_000
	// ourGC is the setting of the garbage collector that recrawl gives itself.
	ourGC = "GOGC=300"
)

func usualPage(id, week int) string { return productPage(id, week, pageSize, "utf-8") }

// productLast moves the product to the end of its page, so that no parser can stop early.
func productLast(id, week int) string {
	before, rest, _ := strings.Cut(usualPage(id, week), "<article")
	product, after, _ := strings.Cut(rest, "</article>")
	return before + strings.Replace(after, "</body>", "<article"+product+"</article></body>", 1)
}

// lateJob is crawlJob's first crawl, with the product at the end of each page.
func lateJob() {
	s := htmlSite(*pages, productLast)
	defer s.close()
	origin := s.listen(false).URL
	var c comparison
	for range *runs {
		c.addColly(origin, *pages)
		c.add("recrawl", firstBatch(spiderOver(origin, *pages, cssRules), *pages))
	}
	c.print(*pages, "pages")
}

// crawlJob is a first crawl, and a refresh with a tenth of the pages changed.
func crawlJob() {
	s := htmlSite(*pages, usualPage)
	defer s.close()
	origin := s.listen(false).URL
	var c comparison
	for range *runs {
		c.addColly(origin, *pages)
		for _, etags := range []bool{false, true} {
			p := newProject(spiderOver(origin, *pages, cssRules))
			s.etags.Store(etags)
			c.add("recrawl, first crawl", p.run(*pages, 1))
			s.week.Store(2)
			name := "recrawl, refresh"
			if etags {
				name += " with ETags"
			}
			c.add(name, p.run(*pages, 2))
			s.week.Store(1)
			p.remove()
		}
	}
	c.print(*pages, "pages")
}

// jsonJob crawls small JSON pages, so that it measures the cost of a task and not that of parsing.
func jsonJob() {
	const count = 100_000
	s := &site{}
	defer s.close()
	origin := s.listen(false).URL
	var c comparison
	for range *runs {
		c.addColly(origin, count)
		c.add("recrawl", firstBatch(spiderOver(origin, count, jsonRules), count))
	}
	c.print(count, "pages")
}

// hostsJob has its tasks sorted by host, which starves all hosts but one in a
// plain queue.
func hostsJob() {
	const (
		hosts  = 50
		each   = 200 // pages on each host
		atOnce = 2   // requests to each host
	)
	s := &site{latency: 100 * time.Millisecond}
	defer s.close()
	var urls []string
	for i := range hosts {
		origin := s.listen(false).URL
		urls = append(urls, fmt.Sprintf(`"%s/p/{%d..%d}"`, origin, i*each+1, (i+1)*each))
	}
	var c comparison
	c.add("the time that the limits force", sample{took: each / atOnce * s.latency})
	spider := fmt.Sprintf("concurrency = %d\nper_host = %d\ntasks.urls = [%s]\n[spiders.s.pages.p]\n%s",
		hosts*atOnce, atOnce, strings.Join(urls, ","), jsonRules)
	c.add("recrawl", firstBatch(spider, hosts*each))
	c.print(hosts*each, "pages")
}

// shapesJob tries kinds of pages and sites other than the usual one.
func shapesJob() {
	run := func(name string, count int, withTLS bool, page func(id, week int) string, spider func(origin string, count int) string) {
		s := htmlSite(count, page)
		defer s.close()
		server := s.listen(withTLS)
		certificateFile := filepath.Join(workDir, "site.pem")
		if withTLS {
			certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
			check(os.WriteFile(certificateFile, certificate, 0o600))
		}
		result := firstBatch(spider(server.URL, count), count, "SSL_CERT_FILE="+certificateFile)
		show(name, result, count, "pages", "")
	}
	listed := func(rules string) func(string, int) string {
		return func(origin string, count int) string { return spiderOver(origin, count, rules) }
	}
	linked := func(origin string, _ int) string {
		return spiderOver(origin, 1, cssRules+"\nfollow = { css = \"a.go\", from = \"page\" }")
	}
	const count, many = 5000, 10_000
	run("CSS", count, false, usualPage, listed(cssRules))
	run("XPath", count, false, usualPage, listed(xpathRules))
	run("TLS and HTTP/2", count, true, usualPage, listed(cssRules))
	run("GBK", count, false, func(id, week int) string {
		return must(simplifiedchinese.GB18030.NewEncoder().String(productPage(id, week, pageSize, "gbk")))
	}, listed(cssRules))
	run("pages of 2 MB", 100, false, func(id, week int) string { return productPage(id, week, 2_000_000, "utf-8") }, listed(cssRules))
	run("5,000 pages chained by next", count, false, func(id, week int) string {
		return usualPage(id, week) + fmt.Sprintf(`<a class="go" href="/p/%d">next</a>`, min(id+1, count))
	}, linked)
	run("10,000 links on each 100th page", many, false, func(id, week int) string {
		var links strings.Builder
		if id%100 == 1 {
			for to := 1; to <= many; to++ {
				fmt.Fprintf(&links, `<a class="go" href="/p/%d">%d</a>`, to, to)
			}
		}
		return usualPage(id, week) + links.String()
	}, linked)
}
