//go:build unix

package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestOnDoneRunsForABatchThatStopsBeforeItsQueryEnds(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, nil).Numbered()
	const config = "[spiders.s]\nkey = ['title']\npages.p.fields.title = 'h1'\n[spiders.s.tasks]\nurl = 'SITE/p/{id}'\n" +
		"sql = { dsn = 'sqlite:tasks.db', query = 'SELECT id FROM todo WHERE NOT done', on_done = 'UPDATE todo SET done = 1 WHERE id = {id}' }\n"
	p := newProject(t, site.URL, strings.Replace(config, "\n", "\nmax_pages = 20\n", 1))
	db := testenv.OpenSQL(t, filepath.Join(p.dir, "tasks.db"), "CREATE TABLE todo (id INTEGER PRIMARY KEY, done INTEGER)",
		"WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 100000) INSERT INTO todo SELECT id, 0 FROM n")
	p.run(3, "run s")
	p.run(3, "run s")
	testenv.Equal(t, testenv.Column(t, db, "SELECT count(*) FROM todo WHERE done"), []string{"40"})

	// The marked rows are selected no more, and their items are published all the same.
	_, err := db.ExecContext(t.Context(), "DELETE FROM todo WHERE id > 45")
	testenv.Check(t, err)
	p.run(0, "run s")
	testenv.Equal(t, len(p.rows("export s", "title")), 45)
	testenv.Equal(t, p.rows("report", "items", "held_items"), []string{"45 0"})
	p.run(0, "plugins replay stats")
	testenv.Equal(t, p.rows("report", "items", "held_items"), []string{"45 0"})
}
