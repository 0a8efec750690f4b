package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"
)

// fleetJob uses a MongoDB store.
func fleetJob() {
	if *mongo == "" {
		fmt.Println("  left out: it needs -mongo")
		return
	}
	shared := func(spider string) *project {
		p := newProject(spider)
		p.write("config.toml", fmt.Sprintf("store = %q\n%s", newDatabase(), configOf(spider)))
		return p
	}
	const count, slowCount = 100_000, 12_000
	fast, slow := &site{}, &site{latency: 100 * time.Millisecond}
	defer fast.close()
	defer slow.close()
	origin := fast.listen(false).URL
	var alone, together contest
	for range *runs {
		p := shared(spiderOver(origin, count, jsonRules))
		alone.add("one worker, small JSON pages", p.run(count, 1))
		fast.week.Store(2)
		alone.add("  refresh", p.run(count, 2))
		fast.week.Store(1)
		alone.add("  export", measure(p.command("export", "s")))
		alone.add("  diff", measure(p.command("diff", "s", "--format", "json")))
	}
	alone.print(count, "pages")

	spider := fmt.Sprintf("concurrency = 16\nper_host = 64\ntasks.urls = [\"%s/p/{1..%d}\"]\n[spiders.s.pages.p]\n%s", slow.listen(false).URL, slowCount, jsonRules)
	for _, workers := range []int{1, 4} {
		p := shared(spider)
		var helpers []*exec.Cmd
		for range workers - 1 {
			helpers = append(helpers, p.command("serve"))
			check(helpers[len(helpers)-1].Start())
		}
		together.add(fmt.Sprintf("%d of 16 requests each, on a slow site", workers), p.run(slowCount, 1))
		for _, helper := range helpers {
			if check(helper.Process.Signal(os.Interrupt)); helper.Wait() != nil {
				log.Panic("a worker failed")
			}
		}
	}
	together.print(slowCount, "pages")
}
