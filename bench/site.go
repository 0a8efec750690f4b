package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
)

// A site serves products at /p/ID on loopback. Pages are made and gzipped ahead,
// so that it takes as little as it can of the cores that it shares.
type site struct {
	week    atomic.Int64
	etags   atomic.Bool
	latency time.Duration
	isUTF8  bool // it says so in a header
	// firstRequest is when the first product was asked for.
	firstRequest atomic.Pointer[time.Time]

	gzipped [][2][]byte // by id and week; without them the site serves JSON
	servers []*httptest.Server
}

const firstSparseID, sparseGap = 100_000_000_000, 5000

// sparseID is a second id of a product, at which the site serves it too.
func sparseID(id int) int { return firstSparseID + id*sparseGap + id*id%sparseGap }

// htmlSite makes count pages, for each of two weeks.
func htmlSite(count int, page func(id, week int) string) *site {
	s := &site{gzipped: make([][2][]byte, count+1)}
	for id := 1; id <= count; id++ {
		for week := range 2 {
			if week > 0 && !changes(id) {
				s.gzipped[id][week] = s.gzipped[id][0]
				continue
			}
			s.gzipped[id][week] = gzipped(page(id, week+1))
		}
	}
	return s
}

var zipper = gzip.NewWriter(nil)

func gzipped(page string) []byte {
	var body bytes.Buffer
	zipper.Reset(&body)
	must(zipper.Write([]byte(page)))
	check(zipper.Close())
	return body.Bytes()
}

// listen starts a server on one more loopback address, and puts the site in its first week.
func (s *site) listen(withTLS bool) *httptest.Server {
	server := &httptest.Server{
		Listener: must(net.Listen("tcp", fmt.Sprintf("127.0.0.%d:0", len(s.servers)+1))),
		Config:   &http.Server{Handler: s}, EnableHTTP2: withTLS,
	}
	s.servers = append(s.servers, server)
	if withTLS {
		server.StartTLS()
	} else {
		server.Start()
	}
	s.week.Store(1)
	return server
}

func (s *site) close() {
	for _, server := range s.servers {
		server.Close()
	}
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/p/"))
	if id >= firstSparseID {
		id = (id - firstSparseID) / sparseGap
	}
	pastLastPage := s.gzipped != nil && id >= len(s.gzipped)
	if err != nil || pastLastPage {
		http.NotFound(w, r)
		return
	}
	if s.firstRequest.Load() == nil {
		s.firstRequest.CompareAndSwap(nil, new(time.Now()))
	}
	time.Sleep(s.latency)
	week := int(s.week.Load())
	if s.gzipped == nil {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(productAt(id, week)) // the crawler may have gone
		return
	}
	if s.etags.Load() {
		etag := `"1"`
		if changes(id) {
			etag = strconv.Quote(strconv.Itoa(week))
		}
		w.Header().Set("ETag", etag)
		if r.Header.Get("If-None-Match") == etag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
	}
	body := s.gzipped[id][week-1]
	w.Header().Set("Content-Type", "text/html")
	if s.isUTF8 {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
	}
	w.Header().Set("Content-Encoding", "gzip")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body)
}
