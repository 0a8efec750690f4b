//go:build unix

package main

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/recrawl/recrawl/internal/crawltest"
)

// A modelSite lists items on pages of ten, and gives each a page with a price.
type modelSite struct {
	*crawltest.Site

	mu     sync.Mutex
	prices map[int]int
	listed []int
	lastID int
	// failing pages answer 403, and on delisted ones no selector matches.
	failing, delisted map[int]bool
	// broken leaves the price out of every page. servedBroken has the pages that went out so.
	broken       bool
	servedBroken map[int]bool
	// interrupt is called by the request that takes countdown to 0.
	interrupt func()
	countdown int
}

func newModelSite(t *testing.T) *modelSite {
	s := &modelSite{Site: crawltest.NewSite(t, nil), prices: map[int]int{}, failing: map[int]bool{}, delisted: map[int]bool{}, servedBroken: map[int]bool{}}
	s.Handle("*", s.serve)
	return s
}

func (s *modelSite) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.countdown--
	if s.countdown == 0 {
		s.interrupt()
	}
	kind, digits, _ := strings.Cut(r.URL.Path[1:], "/")
	number, _ := strconv.Atoi(digits)
	switch {
	case kind == "list":
		end := min(10*number+10, len(s.listed))
		for _, id := range s.listed[min(10*number, end):end] {
			crawltest.Writef(w, "<a class=item href=/p/%d></a>", id)
		}
		if end < len(s.listed) {
			crawltest.Writef(w, "<a class=next href=/list/%d></a>", number+1)
		}
	case s.failing[number]:
		w.WriteHeader(http.StatusForbidden)
	case s.delisted[number]:
		crawltest.Writef(w, "<p>This product is delisted</p>")
	case s.broken:
		s.servedBroken[number] = true
		crawltest.Writef(w, "<h1>%d</h1>", number)
	default:
		crawltest.Writef(w, "<h1>%d</h1><b>%d</b>", number, s.prices[number])
	}
}

// change edits the site between requests.
func (s *modelSite) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

// add lists new items first, and returns them.
func (s *modelSite) add(count int) (ids []int) {
	for range count {
		s.lastID++
		s.prices[s.lastID] = 100
		ids = append(ids, s.lastID)
	}
	s.listed = slices.Concat(ids, s.listed)
	return ids
}
