package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/problem"
	"github.com/recrawl/recrawl/internal/command/report"
)

const (
	// statsTimeout keeps a stats database that is down from holding up the home page.
	statsTimeout = time.Second
	// listedSpiders is how many spiders one page lists. The API lists all.
	listedSpiders = 100
)

// An attention is a problem in the short form that the API also gives.
type attention struct {
	Spider string `json:"spider,omitempty"`
	Text   string `json:"text"`
	URL    string `json:"url,omitempty"`
}

type homeView struct {
	Problems  []problem.Problem `json:"problems"`
	Attention []attention       `json:"attention"`
	Spiders   []*Status         `json:"spiders"`
	SetAside  []app.SetAside    `json:"set_aside"`

	Query url.Values `json:"-"`
	// Total counts the config's spiders, and Matching those that the filters let through.
	Total    int            `json:"-"`
	Matching int            `json:"-"`
	Pages    []pageLink     `json:"-"`
	Report   *report.Report `json:"-"`
}

type pageLink struct {
	Label, URL string
	IsCurrent  bool
}

// States lists what the spiders can be filtered by.
func (homeView) States() []string {
	return []string{"trouble", "running", "done", "held", "stopped", "paused"}
}

// Orders lists what they can be sorted by. The first is the default.
func (homeView) Orders() []string {
	return []string{"trouble", "name", "items", "failed", "last batch", "next batch"}
}

// IsFiltered reports whether the query leaves out spiders.
func (v homeView) IsFiltered() bool {
	return slices.ContainsFunc([]string{"q", "owner", "tag", "state"}, func(name string) bool { return v.Query.Get(name) != "" })
}

func (s *server) home(r *http.Request) (homeView, error) {
	v := homeView{Attention: []attention{}, Spiders: []*Status{}, Query: r.URL.Query(), Total: len(s.Config.Spiders)}
	scope := problem.Scope{Owner: r.FormValue("owner"), Tag: r.FormValue("tag")}
	part := strings.ToLower(strings.TrimSpace(r.FormValue("q")))
	isWanted := func(m problem.Member) bool { return scope.Has(m) && strings.Contains(strings.ToLower(m.Name), part) }
	survey, err := s.problems.Find(r.Context(), isWanted)
	if err != nil {
		return v, err
	}
	v.SetAside = survey.SetAside
	v.Problems = problem.Join(survey.Problems)
	for _, p := range v.Problems {
		own := attention{Spider: p.Spider, Text: p.Detail}
		if p.Batch != 0 {
			own.URL = batchURL(p.Spider, p.Batch)
		}
		v.Attention = append(v.Attention, own)
	}
	bySpider := map[string][]problem.Problem{}
	for _, p := range survey.Problems {
		bySpider[p.Spider] = append(bySpider[p.Spider], p)
	}
	for _, snapshot := range survey.Snapshots {
		status := s.statusOf(snapshot)
		status.Problems = bySpider[status.Name]
		if status.isIn(r.FormValue("state")) {
			v.Spiders = append(v.Spiders, status)
		}
	}
	if isAPI(r) && r.FormValue("sort") == "" {
		return v, nil
	}
	slices.SortStableFunc(v.Spiders, orderBy(r.FormValue("sort")))
	if !isAPI(r) {
		v.cutToPage()
		v.Report = s.chart.get(r.Context(), s.problems)
	}
	return v, nil
}

func (v *Status) isIn(state string) bool {
	switch state {
	case "":
		return true
	case "trouble":
		return len(v.Problems) > 0
	case "paused":
		return v.Paused
	default:
		return v.Newest != nil && string(v.Newest.State) == state
	}
}

// orderBy puts first the spiders with the least rank.
func orderBy(order string) func(a, b *Status) int {
	rank := func(v *Status) int64 {
		newest := cmp.Or(v.Newest, &record{})
		switch {
		case order == "name":
			return 0
		case order == "items":
			return -newest.Counts.Items
		case order == "failed":
			return -newest.Counts.Failed
		case order == "last batch":
			return -newest.StartedAt.Unix()
		case order == "next batch" && v.Next.IsZero():
			return 1 << 62
		case order == "next batch":
			return v.Next.Unix()
		case len(v.Problems) > 0:
			return int64(slices.Index(problem.Kinds, v.Problems[0].Kind))
		default:
			return int64(len(problem.Kinds))
		}
	}
	return func(a, b *Status) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name)) }
}

func (v *homeView) cutToPage() {
	v.Matching = len(v.Spiders)
	if v.Matching <= listedSpiders {
		return
	}
	pages := slices.Collect(slices.Chunk(v.Spiders, listedSpiders))
	number, _ := strconv.Atoi(v.Query.Get("page")) // Anything but a number gives the first page.
	number = min(max(number, 1), len(pages))
	v.Spiders = pages[number-1]
	for i, page := range pages {
		query := maps.Clone(v.Query)
		query.Set("page", strconv.Itoa(i+1))
		label := fmt.Sprintf("%d–%d", i*listedSpiders+1, i*listedSpiders+len(page))
		v.Pages = append(v.Pages, pageLink{Label: label, URL: "/?" + query.Encode(), IsCurrent: i+1 == number})
	}
}

// A chartCache keeps the home page, which asks every other second, from spending its time on a large report.
type chartCache struct {
	mu         sync.Mutex
	report     *report.Report
	freshUntil time.Time
}

// get returns the last report if the stats cannot be read.
func (c *chartCache) get(ctx context.Context, finder *problem.Finder) *report.Report {
	const restFactor = 30
	c.mu.Lock()
	defer c.mu.Unlock()
	started := time.Now()
	if started.Before(c.freshUntil) {
		return c.report
	}
	ctx, cancel := context.WithTimeout(ctx, statsTimeout)
	defer cancel()
	if found, err := report.Read(ctx, finder, report.Query{}); err == nil {
		c.report = found
	}
	c.freshUntil = time.Now().Add(restFactor * time.Since(started))
	return c.report
}
