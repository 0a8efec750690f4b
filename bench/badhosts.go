package main

import (
	"bytes"
	"fmt"
	"log"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// badHostsLimit ends a run in which the healthy hosts are starved.
const badHostsLimit = 3 * time.Minute

// A badKind is a number of hosts that fail in one way, and how many tasks each has.
type badKind struct {
	name         string
	hosts, tasks int
	// handler is nil for hosts that never answer. Refuses closes their ports.
	handler http.HandlerFunc
	refuses bool
	scheme  string
}

var (
	drippers  = badKind{name: "10 that drip", hosts: 10, tasks: 200, scheme: "http", handler: drip}
	deadKinds = []badKind{
		{name: "2,100 that refuse", hosts: 2100, tasks: 25, scheme: "http", refuses: true},
		{name: "2,100 that never answer", hosts: 2100, tasks: 25, scheme: "http"},
		{name: "2,100 that hang in TLS", hosts: 2100, tasks: 25, scheme: "https"},
		{name: "2,100 that drip", hosts: 2100, tasks: 25, scheme: "http", handler: drip},
		{name: "2,100 with Retry-After", hosts: 2100, tasks: 25, scheme: "http", handler: askForPause},
	}
)

func drip(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/robots.txt" {
		return
	}
	for r.Context().Err() == nil {
		_, _ = w.Write([]byte(" ")) // the crawler may have gone
		_ = http.NewResponseController(w).Flush()
		time.Sleep(time.Second)
	}
}

func askForPause(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Retry-After", "600")
	w.WriteHeader(http.StatusServiceUnavailable)
}

// badHostsJob times healthy hosts alone and behind bad ones, with default settings and 1,024 descriptors.
func badHostsJob() {
	stores := map[string]func(string) *project{"file": newProject, "MongoDB": newMongoProject}
	for _, store := range []string{"file", "MongoDB"} {
		if store == "MongoDB" && *mongo == "" {
			fmt.Println("  MongoDB is left out: it needs -mongo")
			return
		}
		compare := func(hosts, tasks int, kinds ...badKind) {
			var c comparison
			for range *runs {
				c.add(fmt.Sprintf("%s: %d healthy alone", store, hosts), timeHealthy(stores[store], hosts, tasks, badKind{}))
				for _, kind := range kinds {
					c.add("  behind "+kind.name, timeHealthy(stores[store], hosts, tasks, kind))
				}
			}
			c.print(hosts*tasks, "pages")
		}
		compare(1, 2000, drippers)
		compare(500, 40, deadKinds...)
	}
}

// timeHealthy runs a batch until each page of the healthy hosts has been served. Those answer
// in 20 ms, and come last both in the task list and by name.
func timeHealthy(create func(string) *project, hosts, tasks int, bad badKind) sample {
	var urls strings.Builder
	urls.WriteString("url\n")
	badServer := &http.Server{Handler: bad.handler}
	defer func() { _ = badServer.Close() }() // some listeners are closed already
	for _, listener := range listenFor(&urls, bad.scheme, 1, bad.hosts, bad.tasks) {
		defer func() { _ = listener.Close() }()
		if bad.refuses {
			check(listener.Close())
		} else if bad.handler != nil {
			go func() { _ = badServer.Serve(listener) }()
		}
	}
	healthy := &countedSite{site: site{latency: 20 * time.Millisecond}, wanted: hosts * tasks, seen: map[string]bool{},
		done: make(chan struct{})}
	server := &http.Server{Handler: healthy}
	defer func() { _ = server.Close() }()
	for _, listener := range listenFor(&urls, "http", 2, hosts, tasks) {
		go func() { _ = server.Serve(listener) }()
	}

	p := create("tasks = { file = \"urls.csv\", url = \"{url}\" }\n[spiders.s.pages.p]\n" + jsonRules)
	defer p.remove()
	p.write("urls.csv", urls.String())
	return runUntil(p, healthy)
}

// listenFor opens hosts in 127.network.0.0/16, and lists their tasks.
func listenFor(urls *strings.Builder, scheme string, network, hosts, tasks int) (listeners []net.Listener) {
	for i := range hosts {
		listener := must(net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", network, i/250, i%250+1)))
		listeners = append(listeners, listener)
		for task := range tasks {
			fmt.Fprintf(urls, "%s://%s/p/%d\n", scheme, listener.Addr(), i*tasks+task+1)
		}
	}
	return listeners
}

// runUntil kills the run once the site has served all its pages, since the bad hosts would take hours.
func runUntil(p *project, healthy *countedSite) sample {
	command := exec.Command("sh", "-c", `ulimit -n 1024 && exec "$0" run s`, program("recrawl"))
	command.Dir = p.dir
	var messages bytes.Buffer
	command.Stderr = &messages
	started := time.Now()
	check(command.Start())
	select {
	case <-healthy.done:
	case <-time.After(badHostsLimit):
	}
	s := sample{took: time.Since(started)}
	peaks := map[string]int64{}
	readPeaks(fmt.Sprint(command.Process.Pid), "", peaks)
	for _, peak := range peaks {
		s.peak += peak
	}
	check(command.Process.Kill())
	_ = command.Wait() // it was killed

	healthy.mu.Lock()
	defer healthy.mu.Unlock()
	if len(healthy.seen) < healthy.wanted || strings.Contains(messages.String(), "too many open files") {
		log.Panicf("the healthy hosts served %d of %d pages\n%.2000s", len(healthy.seen), healthy.wanted, &messages)
	}
	return s
}

// A countedSite closes done once it has served the wanted number of different products.
type countedSite struct {
	site
	wanted int
	done   chan struct{}

	mu   sync.Mutex
	seen map[string]bool
}

func (c *countedSite) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.site.ServeHTTP(w, r)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !strings.HasPrefix(r.URL.Path, "/p/") || c.seen[r.URL.Path] {
		return
	}
	c.seen[r.URL.Path] = true
	if len(c.seen) == c.wanted {
		close(c.done)
	}
}
