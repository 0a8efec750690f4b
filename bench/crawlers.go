package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	cssRules = `each = "article.product"
fields = { sku = "::attr(data-sku)", name = "h1", price = "p.price", brand = "a.brand", stock = "span.stock" }`
	xpathRules = `each = { xpath = "//article[@class='product']" }
fields.sku = { xpath = "@data-sku" }
fields.name = { xpath = "h1/text()" }
fields.price = { xpath = ".//p[@class='price']/text()" }
fields.brand = { xpath = ".//a[@class='brand']/text()" }
fields.stock = { xpath = ".//span[@class='stock']/text()" }`
	jsonRules = `fields = { sku.json = "sku", name.json = "name", price.json = "price", brand.json = "brand", stock.json = "stock" }`
)

// A project is a folder with a config of one spider, named s.
type project struct {
	dir string
	env []string
}

// newProject takes the text of the spider's table and all below it. The store and
// the stats plugin are on, as they always are.
func newProject(spider string) *project {
	p := &project{dir: must(os.MkdirTemp(workDir, "project"))}
	p.configure(spider)
	return p
}

func configOf(spider string) string { return "[spiders.s]\nkey = [\"sku\"]\n" + spider + "\n" }

func (p *project) configure(spider string) { p.write("config.toml", configOf(spider)) }

// spiderOver returns a spider whose tasks are the first count products of a site.
func spiderOver(origin string, count int, rules string) string {
	return spiderOf(fmt.Sprintf(`urls = "%s/p/{1..%d}"`, origin, count), rules)
}

// spiderOf takes the keys of the tasks table, and those of the page rule.
func spiderOf(tasks, rules string) string {
	return fmt.Sprintf("concurrency = 64\nper_host = 64\ntasks = { %s }\n[spiders.s.pages.p]\n%s", tasks, rules)
}

func (p *project) write(name, content string) {
	check(os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o600))
}

func (p *project) remove() { check(os.RemoveAll(p.dir)) }

func (p *project) command(args ...string) *exec.Cmd {
	command := exec.Command(program("recrawl"), args...)
	command.Dir = p.dir
	command.Env = append(os.Environ(), p.env...)
	return command
}

// run times one batch, and then checks its items and its stats. The week is the site's, and also the batch's number.
func (p *project) run(count, week int) sample {
	s := measure(p.command("run", "s"))
	export := p.command("export", "s")
	items := must(export.StdoutPipe())
	check(export.Start())
	verify("recrawl", items, count, week)
	check(export.Wait())

	var rows []struct{ Items int }
	report := must(p.command("report", "--spider", "s", "--format", "json").Output())
	check(json.Unmarshal(report, &rows))
	counted := 0
	for _, row := range rows {
		counted += row.Items
	}
	if counted != count*week {
		log.Panicf("the stats plugin counted %d items, not %d", counted, count*week)
	}
	return s
}

// firstBatch is one first batch in a new project.
func firstBatch(spider string, count int, env ...string) sample {
	p := newProject(spider)
	defer p.remove()
	p.env = env
	return p.run(count, 1)
}

// peer runs a crawler that reads URLs and prints items.
func peer(command *exec.Cmd, origin string, count int, env ...string) sample {
	var items bytes.Buffer
	command.Stdin = urlsOf(origin, count)
	command.Stdout = &items
	command.Env = append(os.Environ(), env...)
	s := measure(command)
	verify(command.Path, &items, count, 1)
	return s
}

func urlsOf(origin string, count int) *strings.Reader {
	var urls strings.Builder
	for id := 1; id <= count; id++ {
		fmt.Fprintf(&urls, "%s/p/%d\n", origin, id)
	}
	return strings.NewReader(urls.String())
}

// addColly runs Colly as shipped, and with recrawl's setting of the garbage collector.
func (c *comparison) addColly(origin string, count int) {
	c.add("Colly", peer(exec.Command(program("colly")), origin, count))
	c.add("Colly, "+ourGC, peer(exec.Command(program("colly")), origin, count, ourGC))
}
