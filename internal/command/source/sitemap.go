package source

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/robots"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// maxSitemaps bounds an index that makes up new ones for ever.
const maxSitemaps = 200_000

func (t *Tasks) compileSitemap(list strict.Value) reader {
	var starts []string
	for _, value := range list.List() {
		url, err := spider.NormalizeURL(value.Text(""))
		value.Check(err)
		t.name(value, value.Text(""), true)
		starts = append(starts, url)
	}
	return func(ctx context.Context, to *sink) error {
		w := sitemapWalk{to: to, seen: map[string]bool{}}
		for _, url := range starts {
			w.push(url)
		}
		for i := 0; i < len(w.pending); i++ {
			err := w.read(ctx, w.pending[i])
			switch {
			case errors.Is(err, spider.ErrGone) && i >= len(starts):
				// An index often lists a file that no longer exists.
				err = to.add(row{where: "sitemap", url: w.pending[i], err: err})
			case fetch.IsPermanent(err):
				err = fatal("%v", err)
			case len(w.pending) > maxSitemaps:
				err = fatal("there are more than %d sitemaps", maxSitemaps)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

// A sitemapWalk reads sitemaps breadth first, each one once.
type sitemapWalk struct {
	to      *sink
	pending []string
	seen    map[string]bool
}

func (w *sitemapWalk) push(url string) {
	if !w.seen[url] {
		w.seen[url] = true
		w.pending = append(w.pending, url)
	}
}

// read fetches one document: a robots.txt, a list of URLs, a sitemap or an index.
func (w *sitemapWalk) read(ctx context.Context, url string) error {
	page, err := w.to.queue.(spider.Fetcher).Fetch(ctx, spider.Task{URL: url, Untrusted: !w.to.isNamedHost(url)})
	if err != nil {
		return err
	}
	page.Encoding = "" // the spider's is for its pages; a sitemap is UTF-8 unless it says otherwise
	text := strings.TrimSpace(page.Text())
	switch path, _, _ := strings.Cut(url, "?"); {
	case page.Err() != nil:
		return fatal("%s: %v", url, page.Err())
	case strings.HasSuffix(path, "/robots.txt"):
		return w.readRobots(url, page, text)
	case startsAsURL.MatchString(text):
		return w.readLines(url, text)
	default:
		return w.readXML(page, text)
	}
}

func (w *sitemapWalk) readRobots(url string, page *spider.Response, text string) error {
	listed := robots.Parse([]byte(text), "").Sitemaps
	if len(listed) == 0 {
		return fatal("%s names no sitemap", url)
	}
	for _, link := range listed {
		if resolved, ok := page.Resolve(link); ok {
			w.push(resolved)
		}
	}
	return nil
}

func (w *sitemapWalk) readLines(url, text string) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		if err := w.to.add(row{where: url + " row " + strconv.Itoa(number), url: line}); err != nil {
			return err
		}
	}
	return nil
}

func (w *sitemapWalk) readXML(page *spider.Response, text string) error {
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.Strict = false // many leave the & in a URL bare
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	broken := func(err error) error { return fmt.Errorf("%s is not a whole sitemap: %w", page.URL, err) }

	root, err := nextElement(decoder)
	if err != nil {
		return broken(err)
	}
	if name := root.Name.Local; name != "urlset" && name != "sitemapindex" {
		return fmt.Errorf("%s is not a sitemap: it starts with <%s>", page.URL, name)
	}
	for number := 1; ; number++ {
		start, err := nextElement(decoder)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return broken(err)
		}
		var entry sitemapEntry
		if err := decoder.DecodeElement(&entry, &start); err != nil {
			return broken(err)
		}
		r := entry.row(page, number)
		switch start.Name.Local {
		case "sitemap":
			w.push(r.url)
		case "url":
			if err := w.to.add(r); err != nil {
				return err
			}
		}
	}
}

// nextElement passes over all tokens before the next start tag.
func nextElement(decoder *xml.Decoder) (xml.StartElement, error) {
	for {
		token, err := decoder.Token()
		if err != nil {
			return xml.StartElement{}, err
		}
		if start, ok := token.(xml.StartElement); ok {
			return start, nil
		}
	}
}

// A sitemapEntry is a <url> or a <sitemap>.
type sitemapEntry struct {
	Loc     string `xml:"loc"`
	Lastmod string `xml:"lastmod"`
}

func (e *sitemapEntry) row(page *spider.Response, number int) row {
	r := row{where: page.URL + " row " + strconv.Itoa(number), url: strings.TrimSpace(e.Loc)}
	if strings.HasPrefix(r.url, "/") {
		r.url, _ = page.Resolve(r.url)
	}
	if lastmod := strings.TrimSpace(e.Lastmod); lastmod != "" {
		r.fields = spider.NewFields("lastmod", lastmod)
	}
	return r
}
