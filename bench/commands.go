package main

import (
	"fmt"
	"strings"
)

// commandsJob times each command on a spider of one page.
func commandsJob() {
	s := &site{}
	defer s.close()
	p := newProject(spiderOver(s.listen(false).URL, 1, jsonRules))
	defer p.remove()
	p.run(1, 1)
	for _, args := range []string{
		"run s", "version", "check", "try s", "schedule", "batches", "failed s", "export s", "export s -o s.xlsx", "diff s", "report", "plugins",
	} {
		p.time(args, args, 10)
	}
}

// time runs a command times × -runs times, and prints the median.
func (p *project) time(name, args string, times int) {
	var samples []sample
	for range times * *runs {
		samples = append(samples, measure(p.command(strings.Fields(args)...)))
	}
	fmt.Printf("  %-42s %5d ms\n", name, median(samples).took.Milliseconds())
}
