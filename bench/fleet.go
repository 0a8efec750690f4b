package main

import (
	"fmt"
	"os/exec"
	"time"
)

// fleetJob uses a MongoDB store.
func fleetJob() {
	if *mongo == "" {
		fmt.Println("  left out: it needs -mongo")
		return
	}
	timeOneWorker()
	timeSeveralWorkers()
}

// newMongoProject is newProject with a new MongoDB database as its store.
func newMongoProject(spider string) *project {
	p := newProject(spider)
	p.write("config.toml", fmt.Sprintf("store = %q\n%s", newDatabase(), configOf(spider)))
	return p
}

// timeOneWorker crawls a fast site, so that the store sets the pace.
func timeOneWorker() {
	const count = 100_000
	s := &site{}
	defer s.close()
	origin := s.listen(false).URL
	var c comparison
	for range *runs {
		p := newMongoProject(spiderOver(origin, count, jsonRules))
		c.add("one worker, small JSON pages", p.run(count, 1))
		s.week.Store(2)
		c.add("  refresh", p.run(count, 2))
		s.week.Store(1)
		c.add("  export", measure(p.command("export", "s")))
		c.add("  diff", measure(p.command("diff", "s", "--format", "json")))
	}
	c.print(count, "pages")
}

// timeSeveralWorkers crawls a slow site, on which each further worker should add its share of speed.
func timeSeveralWorkers() {
	const count = 12_000
	s := &site{latency: 100 * time.Millisecond}
	defer s.close()
	origin := s.listen(false).URL
	spider := fmt.Sprintf("concurrency = 16\nper_host = 64\ntasks.urls = [\"%s/p/{1..%d}\"]\n[spiders.s.pages.p]\n%s",
		origin, count, jsonRules)
	var c comparison
	for _, workers := range []int{1, 4} {
		p := newMongoProject(spider)
		var others []*exec.Cmd
		for range workers - 1 {
			worker := p.command("serve")
			check(worker.Start())
			others = append(others, worker)
		}
		c.add(fmt.Sprintf("%d of 16 requests each, on a slow site", workers), p.run(count, 1))
		for _, worker := range others {
			interrupt(worker)
		}
	}
	c.print(count, "pages")
}
