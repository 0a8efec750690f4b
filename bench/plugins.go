package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func pythonPlugin(role string) string {
	return fmt.Sprintf("\n[plugins.p]\ncommand = [%q, %q, %q]\n", *python, must(filepath.Abs("python_plugin.py")), role)
}

func goPlugin(name string) string {
	return fmt.Sprintf("\n[plugins.p]\ncommand = [%q]\n", program(name))
}

// signalsJob replays one batch to a subscriber, its start included.
func signalsJob() {
	const count = 100_000
	const signals = 3 * count // Each page gives response_received, item_scraped and task_done.
	s := &site{}
	defer s.close()
	spider := spiderOver(s.listen(false).URL, count, jsonRules)
	p := newProject(spider)
	defer p.remove()
	p.run(count, 1)
	subscribers := []struct{ name, config string }{
		{"a Go subscriber", goPlugin("subscriber")},
		{"a Python subscriber, with fields", pythonPlugin("signals")},
	}
	var c comparison
	for range *runs {
		for _, subscriber := range subscribers {
			p.configure(spider + subscriber.config)
			var said bytes.Buffer
			replay := p.command("plugins", "replay", "p")
			replay.Stderr = &said
			c.add(subscriber.name, measure(replay))
			if !strings.Contains(said.String(), fmt.Sprint("counted ", signals)) {
				log.Panicf("%s did not count %d signals:\n%s", subscriber.name, signals, &said)
			}
		}
	}
	c.print(signals, "signals")
}

// pluginsJob is a first crawl with a plugin in its way.
func pluginsJob() {
	s := htmlSite(*pages, usualPage)
	defer s.close()
	origin := s.listen(false).URL
	spider := spiderOver(origin, *pages, cssRules)
	var c comparison
	for range *runs {
		c.add("no plugin but stats", firstBatch(spider, *pages))
		storeDir := must(os.MkdirTemp(workDir, "store"))
		c.add("the Go library, on a store, without stats", peer(exec.Command(program("library"), storeDir), origin, *pages, ourGC))
		c.add("a Go pipeline", firstBatch(spider+goPlugin("pipeline"), *pages))
		c.add("a Go request signer", firstBatch(spider+goPlugin("signer")+"secret = 'x'", *pages))
		c.add("a Python pipeline", firstBatch(spider+pythonPlugin("items"), *pages))
		c.add("the sql plugin, on SQLite", firstBatch(spider+"\n[plugins.sql]\ndsn = 'sqlite:out.db'", *pages))
	}
	tasksOnly, _, _ := strings.Cut(spider, "[spiders.s.pages")
	c.add("a Python spider with parsel (one run)", firstBatch(tasksOnly+"plugin = 'p'"+pythonPlugin("spider"), *pages))
	c.print(*pages, "pages")
}
