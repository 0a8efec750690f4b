package source_test

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestAChildSitemapFailsAloneAndItsItemsAreUnknown(t *testing.T) {
	const child = "<urlset><url><loc>SITE/p/2</loc></url></urlset>"
	for name, spoil := range map[string]func(*crawltest.Site){
		"403":      func(s *crawltest.Site) { s.Fail("/b.xml", http.StatusForbidden) },
		"404":      func(s *crawltest.Site) { s.Fail("/b.xml", http.StatusNotFound) },
		"500":      func(s *crawltest.Site) { s.Fail("/b.xml", http.StatusInternalServerError) },
		"HTML":     func(s *crawltest.Site) { s.Set("/b.xml", "<html><h1>Sorry</h1></html>") },
		"empty":    func(s *crawltest.Site) { s.Set("/b.xml", "") },
		"cut off":  func(s *crawltest.Site) { s.Set("/b.xml", child[:20]) },
		"bad gzip": func(s *crawltest.Site) { s.Set("/b.xml", string(gzipped(t, child)[:30])) },
		"hangs up": func(s *crawltest.Site) {
			s.Handle("/b.xml", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			site := crawltest.NewSite(t, map[string]string{
				"/index.xml": "<sitemapindex><sitemap><loc>SITE/b.xml</loc></sitemap><sitemap><loc>SITE/a.txt</loc></sitemap></sitemapindex>",
				"/a.txt":     "SITE/p/1", "/b.xml": child,
			}).Numbered()
			c := crawltest.New(t, site, "checks.max_failed = 1.0\ntasks.sitemap = 'SITE/index.xml'"+crawltest.Titles)
			c.Run()
			spoil(site)
			for _, run := range []func() batch.Summary{c.Run, c.Retry, c.Run} {
				summary := run()
				testenv.Equal(t, summary.State, batch.Done)
				testenv.Equal(t, []int64{summary.Counts.Items, summary.Counts.Failed, summary.Unknown, summary.Removed}, []int64{1, 1, 1, 0})
				testenv.Contains(t, c.Failures(), "SITE/b.xml: ")
			}
			site.Set("/b.xml", "<urlset/>")
			testenv.Equal(t, c.Run().Removed, 1)
		})
	}
}

func gzipped(t *testing.T, members ...string) []byte {
	var file bytes.Buffer
	for _, member := range members {
		zipper := gzip.NewWriter(&file)
		crawltest.Writef(zipper, "%s", member)
		testenv.Check(t, zipper.Close())
	}
	return file.Bytes()
}

func TestEveryMemberOfAGzipFileIsRead(t *testing.T) {
	for _, coding := range []string{"identity", "gzip"} {
		site := crawltest.NewSite(t, nil).Numbered()
		file := append(gzipped(t, site.URL+"/p/1\n", "", site.URL+"/p/2\n"), 0, 0)
		site.Handle("/s.gz", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", coding)
			crawltest.Writef(w, "%s", file)
		})
		testenv.Equal(t, crawltest.New(t, site, "tasks.sitemap = 'SITE/s.gz'"+crawltest.Titles).Run().Counts.Items, 2)
	}
}

func TestTheSizeLimitCountsAllMembers(t *testing.T) {
	member := gzipped(t, strings.Repeat(" ", 1<<20))
	site := crawltest.NewSite(t, map[string]string{"/s.gz": string(bytes.Repeat(member, 65))})
	testenv.Contains(t, crawltest.New(t, site, "tasks.sitemap = 'SITE/s.gz'"+crawltest.Titles).Run().Reason, "larger than", "64 MiB")
}
