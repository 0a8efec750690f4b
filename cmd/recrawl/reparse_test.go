//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestAHeldBatchIsMendedFromItsKeptPages(t *testing.T) {
	t.Parallel()
	const token = "t0ken-of-the-shop"
	const rules = "tasks.urls = ['SITE/a?token=" + token + "']\npages.p.fields.title = "
	site := crawltest.NewSite(t, map[string]string{"/a": "<h2>Kettle</h2><p>" + token})
	p := newProject(t, site.URL, "[spiders.old]\n"+rules+"'h1'")
	testenv.Contains(t, p.run(3, "run old"), "recrawl reparse old")
	files, _ := filepath.Glob(p.dir + "/data/pages/*/*.pages")
	stored, err := os.ReadFile(files[0])
	testenv.Check(t, err)
	testenv.Equal(t, strings.Contains(string(stored), token), false)
	site.TakeURIs()

	mended := "[spiders.new]\nrenamed_from = 'old'\n" + rules + "'h2'"
	p.write("config.toml", mended)
	testenv.Contains(t, p.run(0, "try new --kept "+site.URL+"/a?token="+token), "Kettle")
	testenv.Contains(t, p.run(0, "reparse new"), "1 from kept pages")
	testenv.Contains(t, p.run(0, "export new"), "Kettle")
	testenv.Equal(t, site.TakeURIs(), nil)

	t.Run("after copy-store", func(t *testing.T) {
		testenv.Long(t)
		_, uri := testenv.ReplicaSet(t, 1, "kept")
		testenv.Contains(t, p.run(0, "copy-store "+uri), "kept pages: copied")
		p.write("config.toml", "store = '"+uri+"'\n"+mended)
		testenv.Contains(t, p.run(0, "reparse new"), "1 from kept pages")
	})

	p.write("config.toml", "keep_pages = false\n"+mended)
	p.run(0, "run new")
	files, _ = filepath.Glob(p.dir + "/data/pages/*/*")
	testenv.Equal(t, len(files), 0)
}

func TestARenderedPageIsNotRenderedAgain(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	site := crawltest.NewSite(t, map[string]string{"/": "<body><script>document.body.innerHTML = '<h1>A</h1><b>' + 6*7 + '</b>'</script>"})
	config := "browser = '" + testenv.Chromium(t) + "'\n[spiders.s]\ntasks.urls = ['SITE/']\npages.p.render = true\npages.p.fields.title = 'h1'\n"
	p := newProject(t, site.URL, config)
	p.run(0, "run s")
	site.TakeURIs()
	p.write("config.toml", config+"pages.p.fields.price = 'b'")
	p.run(0, "reparse s")
	testenv.Contains(t, p.run(0, "export s"), `"price":"42"`)
	testenv.Equal(t, site.TakeURIs(), nil)
}
