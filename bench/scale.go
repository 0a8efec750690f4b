package main

import (
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

// orderJob has ids as shops have them: long, and far apart. It crawls them sorted, and
// then shuffled, so that each task falls in another part of every index.
func orderJob() {
	s := &site{}
	defer s.close()
	origin := s.listen(false).URL
	spider := spiderOf(fmt.Sprintf(`file = "ids.csv", url = "%s/p/{id}"`, origin), jsonRules)
	for count := 100_000; count <= *tasks; count *= 10 {
		shuffled := rand.New(rand.NewPCG(1, 1)).Perm(count)
		for _, order := range []string{"sorted", "shuffled"} {
			p := newProject(spider)
			p.write("ids.csv", "id\n"+lines(count, func(row int) string {
				if order == "shuffled" {
					row = shuffled[row-1] + 1
				}
				return strconv.Itoa(sparseID(row))
			}))
			first := p.run(count, 1)
			show(fmt.Sprintf("%d tasks, %s", count, order), first, count, "pages", fmt.Sprintf("%.0f µs a task", 1e6/first.perSecond(count)))
			show("  export s", measure(p.command("export", "s")), count, "items", "")
			p.remove()
		}
	}
}

// scaleJob reads its tasks from a CSV file, at each size up to -tasks. The store of a
// million is then refreshed and read in every way.
func scaleJob() {
	s := &site{}
	defer s.close()
	origin := s.listen(false).URL
	for count := 100_000; count <= *tasks; count *= 10 {
		spider := spiderOf(fmt.Sprintf(`file = "ids.csv", url = "%s/p/{id}"`, origin), jsonRules)
		p := newProject(spider)
		p.write("ids.csv", "id,supplier\n"+lines(count, func(id int) string { return fmt.Sprintf("%d,supplier %d", id, id%7) }))
		s.week.Store(1)
		s.firstRequest.Store(nil)
		started := time.Now()
		first := p.run(count, 1)
		firstPage := s.firstRequest.Load().Sub(started)
		storeSize := must(os.Stat(p.dir + "/data/spiders/s.db")).Size()
		remark := fmt.Sprintf("%.0f µs a task; first page after %.2f s; %d MiB on disk",
			1e6/first.perSecond(count), firstPage.Seconds(), storeSize>>20)
		show(fmt.Sprintf("%d tasks", count), first, count, "pages", remark)
		if count == 1_000_000 {
			s.week.Store(2)
			show("  refresh", p.run(count, 2), count, "pages", "")
			for _, args := range []string{
				"export s", "export s --format csv", "export s --format xlsx", "diff s --format json", "diff s --to 1 --format json",
			} {
				show("  "+args, measure(p.command(strings.Fields(args)...)), count, "items", "")
			}
			p.timeDashboard(spider)
		}
		p.remove()
	}
}

// lines returns a line for each id from 1 to count.
func lines(count int, line func(id int) string) string {
	var text strings.Builder
	for id := 1; id <= count; id++ {
		text.WriteString(line(id) + "\n")
	}
	return text.String()
}

// timeDashboard asks for each page of batch 2 while batch 3 runs at full speed.
func (p *project) timeDashboard(spider string) {
	const asks = 15
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	check(free.Close())
	p.write("config.toml", fmt.Sprintf("listen = %q\n%s", free.Addr(), configOf(spider)))
	serve := p.command("serve")
	check(serve.Start())
	defer interrupt(serve)
	ask := func(method, path string) string {
		answer, err := http.DefaultClient.Do(must(http.NewRequest(method, "http://"+free.Addr().String()+path, nil)))
		check(err)
		body := must(io.ReadAll(answer.Body))
		check(answer.Body.Close())
		if answer.StatusCode != http.StatusOK {
			log.Panicf("%s: %s", path, body)
		}
		return string(body)
	}
	time.Sleep(time.Second) // The server needs a moment to listen.
	ask("POST", "/api/spiders/s/run")
	time.Sleep(2 * time.Second) // The crawl needs a moment to reach full speed.
	const batch = "/spiders/s/batches/"
	for _, path := range []string{
		"/", "/report", "/spiders/s", batch + "2", batch + "2/items", batch + "2/diff", batch + "3", batch + "3/diff", "/api/", "/metrics",
		batch + "2/items?q=77777", batch + "2/items?q=nowhere", "/spiders/s/item?key=77777",
	} {
		var samples []sample
		for range asks {
			started := time.Now()
			ask("GET", path)
			samples = append(samples, sample{took: time.Since(started)})
			time.Sleep(50 * time.Millisecond)
		}
		middle := median(samples) // which sorts them
		fmt.Printf("    GET %-36s %5d ms, at most %d\n", path, middle.took.Milliseconds(), samples[asks-1].took.Milliseconds())
	}
	if !strings.Contains(ask("GET", "/api/"), `"state":"running"`) {
		log.Panic("the crawl ended before the pages were timed")
	}
}
