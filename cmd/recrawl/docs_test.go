//go:build unix

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/internal/command/shop"
	"github.com/recrawl/recrawl/internal/testenv"
)

// manual returns the text of the README and of each page of the docs, by its path.
func manual(t *testing.T) map[string]string {
	paths, err := filepath.Glob(root + "/docs/*.md")
	testenv.Check(t, err)
	pages := map[string]string{}
	for _, path := range append(paths, root+"/README.md") {
		text, err := os.ReadFile(path)
		testenv.Check(t, err)
		pages[path] = string(text)
	}
	return pages
}

// blocks returns the content of a page's fenced code blocks in one language.
func blocks(page, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestEveryConfigInTheDocsIsValid(t *testing.T) {
	t.Parallel()
	checked := 0
	for _, page := range manual(t) {
		for _, config := range blocks(page, "toml") {
			checked++
			if !strings.Contains(config, "[spiders.") {
				config += titles + "tasks.urls = 'https://shop.example/'"
			}
			// check looks into the store, which must not be sought beyond this machine.
			config = strings.ReplaceAll(config, "db1,db2,db3", "127.0.0.1:"+testenv.FreePort(t))
			p := newProject(t, "", config)
			p.write("ids.csv", "id,supplier\n1,a\n")
			p.env = []string{"PASSWORD=hush-hush", "SMTP_PASSWORD=hush-hush", "FEISHU_SECRET=hush-hush", "FEISHU_URL=https://bot.example/hook"}
			testenv.Contains(t, p.run(0, "check"), "is valid")
		}
	}
	testenv.Equal(t, checked >= 9, true)
}

func TestTheCommandsInTheDocsRun(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	site := serve(t, shop.New())
	// follow runs a page's blocks of recrawl commands in an empty folder, on the demo's shop.
	follow := func(t *testing.T, path string) (*project, string) {
		p := newProject(t, site, "")
		var said string
		p.env = []string{"PATH=" + programs + ":" + os.Getenv("PATH")}
		for _, script := range blocks(pages[root+path], "sh") {
			if strings.HasPrefix(script, "recrawl ") {
				script = strings.NewReplacer("https://shop.example", site, " shop", " site").Replace(script)
				said += p.startCommand("sh", "-ec", script).wait(0)
			}
		}
		return p, said
	}

	t.Run("README", func(t *testing.T) {
		p, _ := follow(t, "/README.md")
		testenv.Equal(t, strings.Count(p.read("site.csv"), "\n"), shop.Books+1)
		p.write("config.toml", strings.Replace(blocks(pages[root+"/README.md"], "toml")[0], "https://books.example", site, 1))
		p.run(0, "run books")
		testenv.Equal(t, len(p.rows("export books", "sku")), shop.Books)
	})
	t.Run("plugins", func(t *testing.T) {
		testenv.Python(t)
		p, said := follow(t, "/docs/plugins.md")
		testenv.Contains(t, said, `"plugin":"audit"`)
		p.write("audit/plugin.py", blocks(pages[root+"/docs/plugins.md"], "python")[0])
		testenv.Contains(t, p.run(0, "run site"), `"plugin":"audit"`, "'sku': 'B0001'")
	})
}

func TestTheDocsListEveryCommandAndLinkToWhatExists(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	help := newProject(t, "", "").run(0, "--help")
	for _, command := range regexp.MustCompile(`(?m)^  ([a-z-]+)  +[A-Z]`).FindAllStringSubmatch(help, -1) {
		if command[1] != "help" {
			testenv.Contains(t, pages[root+"/docs/commands.md"], "`"+command[1])
		}
	}
	for path, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(page, -1) {
			file, anchor := link[1], link[2]
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			}
			heading := "# " + strings.ReplaceAll(anchor, "-", " ") + "\n"
			if anchor != "" && !strings.Contains(strings.ToLower(pages[target]), heading) {
				t.Errorf("%s: %s has no heading %s", path, target, anchor)
			}
		}
	}
}
