package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/spider"
)

var sitesFolder = flag.String("sites", "", "a `folder` of labelled sites, for the learn and repair jobs: SITE/0.html… and SITE/labels.json")

// A labelledSite is some pages of one real site. Its labels have, for each field and page, the values that count as right.
type labelledSite struct {
	name   string
	pages  [][]byte
	labels map[string][][]string
}

func labelledSites() (sites []*labelledSite) {
	if *sitesFolder == "" {
		fmt.Println("  left out: it needs -sites")
		return nil
	}
	for _, path := range must(filepath.Glob(*sitesFolder + "/*/labels.json")) {
		folder := filepath.Dir(path)
		site := &labelledSite{name: filepath.Base(folder)}
		check(json.Unmarshal(must(os.ReadFile(path)), &site.labels))
		for i := range must(filepath.Glob(folder + "/*.html")) {
			site.pages = append(site.pages, must(os.ReadFile(fmt.Sprintf("%s/%d.html", folder, i))))
		}
		sites = append(sites, site)
	}
	return sites
}

func (s *labelledSite) fields() []string { return slices.Sorted(maps.Keys(s.labels)) }

// value returns a right value of a field on a page, or "".
func (s *labelledSite) value(field string, page int) string {
	if values := s.labels[field][page]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// serve answers /N with what page gives for N.
func (s *labelledSite) serve(page func(int) []byte) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		number, err := strconv.Atoi(r.URL.Path[1:])
		if err != nil || page(number) == nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(page(number)) // The client may have gone.
	}))
}

func (s *labelledSite) project(address, rules string) *project {
	p := &project{dir: must(os.MkdirTemp(workDir, "project"))}
	p.write("config.toml", fmt.Sprintf("[spiders.s]\ntasks.urls = '%s/{0..%d}'\n%s", address, len(s.pages)-1, rules))
	return p
}

// A score counts values against their labels.
type score struct {
	right, wrong, empty int
	slowest             time.Duration
}

func (s *score) String() string {
	all := float64(s.right+s.wrong+s.empty) / 100
	return fmt.Sprintf("%.1f%% right (%d), %.1f%% wrong (%d), %d empty; the slowest took %.1f s",
		float64(s.right)/all, s.right, float64(s.wrong)/all, s.wrong, s.empty, s.slowest.Seconds())
}

// time runs a command that may exit with 3.
func (s *score) time(p *project, args ...string) {
	started := time.Now()
	runTolerant(p, args...)
	s.slowest = max(s.slowest, time.Since(started))
}

func runTolerant(p *project, args ...string) {
	said, err := p.command(args...).CombinedOutput()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed && exit.ExitCode() != 3 {
		fmt.Printf("  %s: %s", args, said)
	}
}

// add judges the items of a batch on the pages for which counts is true.
func (s *score) add(site *labelledSite, p *project, batch int, counts func(page int) bool) {
	exported, _ := p.command("export", "s", "--batch", strconv.Itoa(batch)).Output() // With no rule there is no batch.
	items := map[string]spider.Fields{}
	for line := range bytes.Lines(exported) {
		items[filepath.Base(gjson.GetBytes(line, "_url").Str)] = spider.Fields(line)
	}
	for page := range site.pages {
		for _, field := range site.fields() {
			got := items[strconv.Itoa(page)].Get(field)
			want := site.labels[field][page]
			switch {
			case !counts(page) || (len(want) == 0 && spider.Blank(got)):
			case spider.Blank(got):
				s.empty++
			case slices.ContainsFunc(want, func(label string) bool { return isLabelled(got, label) }):
				s.right++
			default:
				s.wrong++
				fmt.Printf("  wrong: %s/%d %s is %.60s, not %.60q\n", site.name, page, field, got.Raw, want)
			}
		}
	}
}

// isLabelled ignores spacing, and takes a number for the text that spells it.
func isLabelled(got gjson.Result, label string) bool {
	if got.Type == gjson.Number {
		digits := strings.TrimFunc(strings.ReplaceAll(label, ",", ""), func(r rune) bool { return !unicode.IsDigit(r) })
		number, err := strconv.ParseFloat(digits, 64)
		return err == nil && number == got.Num
	}
	return strings.Join(strings.Fields(got.String()), "") == strings.Join(strings.Fields(label), "")
}

// learnJob learns each site's fields from three pages, and judges them on its other pages.
func learnJob() {
	const examples = 3
	var total score
	for _, site := range labelledSites() {
		server := site.serve(func(page int) []byte { return site.pages[page] })
		for first := 0; first < examples**runs && first+examples <= len(site.pages); first += examples {
			p := site.project(server.URL, "")
			args := []string{"learn", "s", "--write"}
			for page := first; page < first+examples; page++ {
				args = append(args, fmt.Sprint(server.URL, "/", page))
				for _, field := range site.fields() {
					args = append(args, field+"="+site.value(field, page))
				}
			}
			total.time(p, args...)
			runTolerant(p, "run", "s")
			total.add(site, p, 1, func(page int) bool { return page < first || page >= first+examples })
		}
		server.Close()
	}
	fmt.Println(" ", &total)
}

// repairJob crawls most pages of each site, redesigns the site, and judges the mended rules on all of its pages.
// In the first week the pages are plain lists of their labels, so that the baseline is right and every rule then breaks.
func repairJob() {
	const newPages = 3
	var known, unseen score
	for _, site := range labelledSites() {
		isNew := func(page int) bool { return page >= len(site.pages)-newPages }
		var isRedesigned atomic.Bool
		server := site.serve(func(page int) []byte {
			switch {
			case isRedesigned.Load():
				return redesign(site.pages[page])
			case isNew(page):
				return nil
			default:
				return site.plainPage(page)
			}
		})
		rules := ""
		for i, field := range site.fields() {
			rules += fmt.Sprintf("pages.p.fields.%q = '#was%d'\n", field, i)
		}
		p := site.project(server.URL, rules)
		runTolerant(p, "run", "s")
		isRedesigned.Store(true)
		runTolerant(p, "run", "s")
		known.time(p, "repair", "s", "--write")
		runTolerant(p, "reparse", "s")
		known.add(site, p, 3, func(page int) bool { return !isNew(page) })
		unseen.add(site, p, 3, isNew)
		server.Close()
	}
	unseen.slowest = known.slowest
	fmt.Println("  pages of the baseline:", &known)
	fmt.Println("  new pages:", &unseen)
}
