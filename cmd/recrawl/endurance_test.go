//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestServeLevelsOffOverTwoHundredBatches(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	const batches, pages = 200, 100
	// In each batch a tenth of the pages are new and a tenth have changed. A seventh fail
	// at first, half of them by a broken connection.
	var current atomic.Int64
	var asked sync.Map
	site := crawltest.NewSite(t, nil)
	site.Handle("*", func(w http.ResponseWriter, r *http.Request) {
		number := int(current.Load())
		id, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/p/"))
		_, again := asked.LoadOrStore([2]int{number, id}, true)
		switch {
		case err != nil:
			for id := range pages {
				crawltest.Writef(w, "<a href=/p/%d></a>", 10*number+id)
			}
		case !again && (id+number)%14 == 0:
			panic(http.ErrAbortHandler)
		case !again && (id+number)%7 == 0:
			w.WriteHeader(http.StatusBadGateway)
		default:
			crawltest.Writef(w, "<p id=%d class=shop>%d", id, number*min(1, id%10/9))
		}
	})
	address := "127.0.0.1:" + testenv.FreePort(t)
	spider := strings.NewReplacer("id = ", "text = '::text', id = ", "/p/1", "/", ", follow = { css = 'a', from = 'page' }", "").Replace(treeSpider)
	p := newProject(t, site.URL, fmt.Sprintf("listen = '%s'\n%splugins.sql.dsn = 'sqlite:out.db'\n%s", address, quietZone(), spider)+
		"keep = 5\nretry_delay = '5ms'\ntasks.page = 'list'\npages.list.follow = { css = 'a', page = 'p' }")
	server := p.start("serve")
	server.awaitLog("serving")
	ask := func(method, path string) string {
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+address+path, nil)
		testenv.Check(t, err)
		response, err := http.DefaultClient.Do(request)
		testenv.Check(t, err)
		defer func() { _ = response.Body.Close() }()
		body, _ := io.ReadAll(response.Body)
		return string(body)
	}

	resourceMetric := regexp.MustCompile(`(?m)^recrawl_(go_goroutines|process_open_fds|process_resident_memory_bytes) (.*)`)
	levels := map[string][]float64{}
	for number := int64(1); number <= batches; number++ {
		current.Store(number)
		ask("POST", "/api/spiders/s/run")
		if children := server.children(); number%7 == 0 && len(children) > 0 {
			_ = exec.Command("kill", "-9", children[int(number)%len(children)]).Run() // it may be restarting
		}
		testenv.Await(t, fmt.Sprint("batch ", number), func() bool {
			return strings.Contains(ask("GET", "/api/"), fmt.Sprintf(`"batch":%d,"state":"done"`, number))
		})
		metrics := ask("GET", "/metrics")
		for _, metric := range resourceMetric.FindAllStringSubmatch(metrics, -1) {
			value, _ := strconv.ParseFloat(metric[2], 64)
			levels[metric[1]] = append(levels[metric[1]], value)
		}
		size := 0
		for _, name := range []string{"s.db", "s.db-wal"} {
			size += len(p.read("data/spiders/" + name))
		}
		levels["store_bytes"] = append(levels["store_bytes"], float64(size))
	}

	testenv.Equal(t, len(levels), 4)
	for name, values := range levels {
		// The median of a stretch leaves out the moments when a batch holds more, or a plugin is dead.
		median := func(stretch []float64) float64 { return slices.Sorted(slices.Values(stretch))[len(stretch)/2] }
		middle := median(values[batches/2-10 : batches/2+10])
		end := median(values[batches-20:])
		t.Logf("%s: %.0f halfway, %.0f at the end", name, middle, end)
		if end > 1.3*middle {
			t.Errorf("%s grows", name)
		}
	}
	p.awaitRows("plugins", "lag", "0", "0")
	testenv.Equal(t, p.rows("report --source shop", "items", "added", "changed", "pages", "failed"),
		[]string{fmt.Sprint(batches*pages, pages+(batches-1)*10, (batches-1)*9, batches*pages, 0)})
	testenv.Equal(t, testenv.Column(t, testenv.OpenSQL(t, filepath.Join(p.dir, "out.db")), "SELECT count(*) FROM s GROUP BY _removed ORDER BY _removed"),
		[]string{fmt.Sprint(pages), fmt.Sprint((batches - 1) * 10)})
}
