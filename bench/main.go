// Command bench runs recrawl and its peers side by side, as whole processes,
// against a site on loopback, and checks the items of every run.
//
//	go run . [-runs 3] [-scrapy PYTHON] [JOB...]
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

var (
	runs    = flag.Int("runs", 3, "how many runs to take the median of")
	pages   = flag.Int("pages", 20_000, "the pages of the crawl job")
	tasks   = flag.Int("tasks", 1_000_000, "the most tasks of the scale and order jobs, which go up from 100,000 by tens")
	spiders = flag.Int("spiders", 1000, "the spiders of the thousand job")
	python  = flag.String("python", "python3", "a Python that has grpcio, protobuf and parsel")
	scrapy  = flag.String("scrapy", "", "a Python that has Scrapy, grpcio and protobuf, for the scrapy job")
	mongo   = flag.String("mongo", "", "the `host:port` of a replica set, for the jobs that use MongoDB; they leave their databases there")
	redis   = flag.String("redis", "", "the `host:port` of a Redis server, for the sources job")
	sqlDSN  = flag.String("postgres", "", "the `DSN` of a PostgreSQL server, for the sources job")

	workDir string
)

const module = "github.com/recrawl/recrawl"

type job struct {
	name string
	run  func()
}

var jobs = []job{
	{"real", realJob}, {"large", largeJob}, {"crawl", crawlJob}, {"late", lateJob}, {"json", jsonJob}, {"hosts", hostsJob},
	{"shapes", shapesJob}, {"manual", manualJob},
	{"sources", sourcesJob}, {"signals", signalsJob}, {"plugins", pluginsJob}, {"commands", commandsJob}, {"report", reportJob},
	{"fleet", fleetJob}, {"scale", scaleJob}, {"order", orderJob}, {"badhosts", badHostsJob}, {"thousand", thousandJob},
	{"learn", learnJob}, {"repair", repairJob}, {"init", initJob}, {"scrapy", scrapyJob},
}

func main() {
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(jobs, func(j job) bool { return j.name == name }) {
			log.Fatalf("there is no job %q", name)
		}
	}
	workDir = must(os.MkdirTemp("", "recrawl-bench"))
	defer func() { check(os.RemoveAll(workDir)) }()
	build := exec.Command("go", "build", "-o", workDir, "./colly", "./library", "./subscriber",
		module+"/cmd/recrawl", module+"/examples/plugins/pipeline", module+"/examples/plugins/signer")
	build.Stderr = os.Stderr
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	check(build.Run())
	for _, j := range jobs {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), j.name) {
			fmt.Printf("\n%s\n", j.name)
			j.run()
		}
	}
}

// newDatabase returns the URI of a MongoDB database that no run has used.
func newDatabase() string { return fmt.Sprintf("mongodb://%s/bench%d", *mongo, time.Now().UnixNano()) }

func program(name string) string { return filepath.Join(workDir, name) }

// A comparison collects samples by name. Jobs run the programs by turns, so that all meet the same load on the machine.
type comparison struct {
	names   []string
	samples map[string][]sample
}

func (c *comparison) add(name string, s sample) {
	if c.samples == nil {
		c.samples = map[string][]sample{}
	}
	if c.samples[name] == nil {
		c.names = append(c.names, name)
	}
	c.samples[name] = append(c.samples[name], s)
}

// print gives the median for each name, and its speed against that of the first name.
func (c *comparison) print(count int, unit string) {
	for _, name := range c.names {
		s := median(c.samples[name])
		first := median(c.samples[c.names[0]])
		show(name, s, count, unit, fmt.Sprintf("%.2fx", first.took.Seconds()/s.took.Seconds()))
	}
}

func show(name string, s sample, count int, unit, remark string) {
	fmt.Printf("  %-42s %8.2f s %9.0f %s/s %5d MiB  %s\n", name, s.took.Seconds(), s.perSecond(count), unit, s.peak>>20, remark)
}
