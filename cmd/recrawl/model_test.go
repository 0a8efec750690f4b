//go:build unix

package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/recrawl/recrawl/internal/testenv"
)

// A history plays random steps on one spider through the real binary. After each done
// batch it checks the export, the diff, the sinks and the report against its model.
type history struct {
	*project
	random *rand.Rand
	site   *modelSite
	// kind is "full", "incremental" or "queue".
	kind string
	// mongo is the URI of the store and of a second sink, or "" for a folder.
	mongo string
	redis string

	// These are the config.
	priceField, source string
	keep, maxPages     int
	sinkAway           bool
	// sinkHasBatch says that the sinks were in the config when the newest batch became done.
	sinkHasBatch bool

	model
	// backup is the model as it was at the last backup, or nil.
	backup *model
	// counted has the store's batches by number, and lost those that restores took back.
	counted map[int]modelBatch
	lost    []modelBatch
	kills   int
}

// A model is what the store should know.
type model struct {
	// live has the price of each item that the sinks should hold, by its source and id.
	live map[string]string
	// baseline is live as it was before the newest done batch, whose number is published.
	baseline  map[string]string
	published int
	// owed has the ids that a later done batch must export, and mayLackPrice those that a done batch read broken.
	owed, mayLackPrice map[int]bool
	newest             modelBatch
}

type modelBatch struct {
	number, items, failed int
	state                 string
}

func (m model) clone() model {
	m.owed = maps.Clone(m.owed)
	m.mayLackPrice = maps.Clone(m.mayLackPrice)
	return m
}

func TestLongHistoriesAgreeWithAModel(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	const seeds, steps = 2, 70
	for _, store := range []string{"folder", "MongoDB"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			uri := ""
			if store == "MongoDB" {
				_, uri = testenv.ReplicaSet(t, 1, "DB")
			}
			for k, kind := range []string{"full", "incremental", "queue"} {
				for seed := range seeds {
					t.Run(fmt.Sprint(kind, seed), func(t *testing.T) {
						t.Parallel()
						random := rand.New(rand.NewPCG(uint64(seed), uint64(10*k+len(store))))
						newHistory(t, kind, strings.Replace(uri, "DB", fmt.Sprint(kind, seed), 1), random).play(steps)
					})
				}
			}
		})
	}
}

func newHistory(t *testing.T, kind, mongo string, random *rand.Rand) *history {
	site := newModelSite(t)
	h := &history{
		project: newProject(t, site.URL, ""), random: random, site: site, kind: kind, mongo: mongo, priceField: "price", source: "shop",
		model: model{live: map[string]string{}, owed: map[int]bool{}, mayLackPrice: map[int]bool{}}, counted: map[int]modelBatch{},
	}
	if kind == "queue" {
		h.redis = testenv.Redis(t).Address
	}
	h.configure()
	return h
}

func (h *history) configure() {
	config := quietZone()
	if h.mongo != "" {
		config += fmt.Sprintf("store = '%s'\n", h.mongo)
	}
	config += fmt.Sprintf("[spiders.s]\nkey = ['id']\nsource = '%s'\nconcurrency = 2\n", h.source)
	for key, value := range map[string]int{"keep": h.keep, "max_pages": h.maxPages} {
		if value > 0 {
			config += fmt.Sprintf("%s = %d\n", key, value)
		}
	}
	config += map[string]string{
		"full":        "tasks = { urls = ['SITE/list/0'], page = 'list' }\n",
		"incremental": "tasks = { urls = ['SITE/list/0'], page = 'list' }\nmode = 'incremental'\n",
		"queue":       fmt.Sprintf("tasks = { redis = { url = 'redis://%s', list = 'todo', wait = '0s' }, page = 'item' }\nmode = 'incremental'\n", h.redis),
	}[h.kind]
	config += "pages.list.follow = [{ css = '.item', page = 'item' }, { css = '.next', page = 'list' }]\n"
	config += fmt.Sprintf("pages.item.fields = { id = 'h1', %s = 'b' }\n", h.priceField)
	if !h.sinkAway {
		config += "[plugins.sql]\ndsn = 'sqlite:sink.db'\n"
	}
	if !h.sinkAway && h.mongo != "" {
		config += fmt.Sprintf("[plugins.mongo]\nuri = '%s'\nwhen = 'live'\n", h.mongo)
	}
	h.write("config.toml", config)
}

func (h *history) chance(percent int) bool { return h.random.IntN(100) < percent }

func (h *history) play(steps int) {
	h.site.change(func() { h.offer(h.site.add(30)) })
	h.command("run s")
	for range steps {
		h.editConfig()
		h.step()
	}
	h.Log("all is mended")
	h.sinkAway = false
	h.maxPages = 0
	h.configure()
	for range 2 {
		if h.newest.state != "running" {
			h.site.change(h.mendSite)
		}
		h.command("run s")
	}
	if h.newest.state == "held" {
		h.command("accept s")
	}
	testenv.Equal(h, h.newest.state, "done")
}

func (h *history) step() {
	state := h.newest.state
	switch {
	case state == "running" && h.chance(30):
		h.command("cancel s")
	case state == "running":
		h.command("run s")
	case state == "held" && h.chance(25):
		h.command("accept s")
	case (state == "stopped" || h.newest.failed > 0) && h.chance(40):
		h.site.change(func() { clear(h.site.failing) })
		h.crawl("retry s")
	case h.mongo == "" && state == "done" && h.chance(40):
		h.backUpOrRestore()
	default:
		h.site.change(h.changeSite)
		h.crawl("run s")
	}
}

func (h *history) editConfig() {
	h.maxPages = 0
	switch roll := h.random.IntN(20); {
	case roll < 3:
		h.maxPages = 3 + h.random.IntN(10)
	case roll < 6:
		h.sinkAway = !h.sinkAway
	case roll < 8:
		h.keep = h.random.IntN(3)
	case roll == 8 && h.kind == "full":
		h.priceField = map[string]string{"price": "cost", "cost": "price"}[h.priceField]
	case roll == 9 && h.kind == "full":
		h.source += "x"
	}
	h.configure()
}

func (h *history) mendSite() {
	h.site.broken = false
	clear(h.site.failing)
	clear(h.site.delisted)
}

// changeSite comes before a new batch, so that each batch sees one state of the site.
func (h *history) changeSite() {
	s := h.site
	h.mendSite()
	if h.maxPages == 0 {
		// Only a batch with a limit adopts pages without reading them again.
		clear(s.servedBroken)
	}
	var changed []int
	if h.kind == "full" {
		s.listed = slices.DeleteFunc(s.listed, func(int) bool { return h.chance(10) })
		s.add(3)
		changed = s.listed
		for _, id := range s.listed {
			s.prices[id] += h.random.IntN(8) / 7
		}
	} else {
		changed = s.add(8 + h.random.IntN(12))
		s.listed = s.listed[:20]
		h.offer(changed)
	}
	s.broken = h.chance(20)
	failures := []int{0, 0, 0, 15, 70}[h.random.IntN(5)]
	for _, id := range changed {
		s.failing[id] = h.chance(failures)
		s.delisted[id] = h.chance(3)
	}
}

// offer puts new items in the queue, if there is one. They are owed from then on.
func (h *history) offer(ids []int) {
	if h.kind != "queue" {
		return
	}
	client := redis.NewClient(&redis.Options{Addr: h.redis})
	defer func() { testenv.Check(h, client.Close()) }()
	for _, id := range ids {
		testenv.Check(h, client.RPush(h.Context(), "todo", fmt.Sprint(h.site.URL, "/p/", id)).Err())
		h.owed[id] = true
	}
}

// crawl runs a command, and may kill or cancel it on the way.
func (h *history) crawl(args string) {
	if !h.chance(35) {
		h.command(args)
		return
	}
	cancels := h.chance(40)
	// A killed worker's lease on MongoDB takes 15 seconds to end.
	signal := syscall.SIGKILL
	if h.mongo != "" && h.kills > 0 {
		signal = syscall.SIGTERM
	}
	h.Logf("%s, cut short (cancel: %t)", args, cancels)
	var running *process
	h.site.change(func() {
		h.site.countdown = 1 + h.random.IntN(20)
		h.site.interrupt = func() {
			if cancels {
				<-h.start("cancel s").ended
				return
			}
			h.kills++
			running.signal(signal)
		}
		running = h.start(args)
	})
	<-running.ended
	h.site.change(func() { h.site.countdown = 0 })
	h.observe(false)
}

func (h *history) command(args string) {
	h.Log(args)
	running := h.start(args)
	<-running.ended
	if status := running.command.ProcessState.ExitCode(); status != 0 && status != 3 {
		running.wait(0)
	}
	h.observe(true)
}

func (h *history) backUpOrRestore() {
	if h.backup == nil {
		h.Log("backup")
		testenv.Check(h, os.RemoveAll(filepath.Join(h.dir, "saved")))
		h.run(0, "backup saved")
		h.backup = new(h.clone())
		return
	}
	h.Log("restore")
	testenv.Check(h, os.WriteFile(filepath.Join(h.dir, "data/spiders/s.db"), []byte(h.read("saved/spiders/s.db")), 0o600))
	h.model = *h.backup
	for number, batch := range h.counted {
		if number > h.newest.number {
			h.lost = append(h.lost, batch)
			delete(h.counted, number)
		}
	}
	h.backup = nil
	h.site.change(h.changeSite)
	h.command("run s")
}

// observe reads the batches, and checks all else if one has become done. Delivered says
// that the command ended by itself, and so brought the plugins up to date.
func (h *history) observe(delivered bool) {
	for _, row := range h.rows("batches s", "batch", "state", "items", "failed") {
		_, err := fmt.Sscan(row, &h.newest.number, &h.newest.state, &h.newest.items, &h.newest.failed)
		testenv.Check(h, err)
		h.counted[h.newest.number] = h.newest
	}
	h.Logf("  %+v", h.newest)
	h.site.change(func() {
		finished := h.newest.state == "done" || h.newest.state == "held"
		if h.kind == "incremental" && finished {
			for _, id := range h.site.listed {
				h.owed[id] = true
			}
		}
		if h.newest.state == "done" {
			maps.Copy(h.mayLackPrice, h.site.servedBroken)
		}
	})
	if h.newest.state != "done" {
		return
	}
	if h.published != h.newest.number {
		h.published = h.newest.number
		h.baseline = h.live
		h.sinkHasBatch = !h.sinkAway
	}
	h.sinkHasBatch = h.sinkHasBatch && !h.sinkAway
	h.checkExportAndDiff()
	if delivered {
		h.checkSinks()
		h.checkReport()
	}
}
