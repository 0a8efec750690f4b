//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// headings returns a page with a heading for each letter.
func headings(letters string) string {
	return "<h1>" + strings.Join(strings.Split(letters, ""), "</h1><h1>") + "</h1>"
}

func TestSinksEqualTheExportWhateverCameBefore(t *testing.T) {
	t.Parallel()
	uri := testenv.MongoDB(t).URI
	for _, mode := range []string{"full", "incremental"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			site := crawltest.NewSite(t, nil)
			p := newProject(t, site.URL, "")
			db := testenv.OpenSQL(t, filepath.Join(p.dir, "out.db"))
			documents := testenv.OpenMongo(t, uri)
			table := mode
			spider := titles + "pages.p.each = 'h1'\ntasks.urls = ['SITE/']\nkeep = 2\nmode = '" + mode + "'\n"
			// publish runs a batch with the sinks in the config, and compares them with the export.
			publish := func(letters string) {
				t.Helper()
				p.write("config.toml", fmt.Sprintf(`plugins.sql = { dsn = 'sqlite:out.db', table = '%[1]s_items' }
plugins.live = { use = 'sql', dsn = 'sqlite:out.db', table = '%[1]s_live', when = 'live' }
plugins.mongo = { uri = %[2]q, collection = %[1]q }
`, table, uri)+spider)
				site.Set("/", headings(letters))
				p.run(0, "run s")
				want := slices.Sorted(slices.Values(p.rows("export s", "title", "_source", "_batch")))
				for _, suffix := range []string{"_items", "_live"} {
					testenv.Equal(t, testenv.Column(t, db, "SELECT title || ' ' || _source || ' ' || _batch FROM "+table+suffix+" WHERE NOT _removed ORDER BY 1"), want)
				}
				cursor, err := documents.Collection(table).Find(t.Context(), bson.M{"_removed": false})
				testenv.Check(t, err)
				var got []string
				for cursor.Next(t.Context()) {
					row := cursor.Current
					got = append(got, fmt.Sprint(row.Lookup("title").StringValue(), " ", row.Lookup("_source").StringValue(), " ", row.Lookup("_batch").Int64()))
				}
				testenv.Equal(t, slices.Sorted(slices.Values(got)), want)
			}
			data := filepath.Join(p.dir, "data")

			publish("abcdef")
			testenv.Check(t, os.CopyFS(data+".backup", os.DirFS(data)))
			publish("bcdefg")

			p.write("config.toml", spider)
			for _, letters := range []string{"cdefgh", "defghi", "efghij"} {
				site.Set("/", headings(letters))
				p.run(0, "run s")
			}
			publish("fghijk")

			testenv.Check(t, os.RemoveAll(data))
			testenv.Check(t, os.Rename(data+".backup", data))
			publish("abcdex")

			testenv.OpenSQL(t, filepath.Join(p.dir, "out.db"), "DELETE FROM "+table+"_items WHERE title = 'b'", "DROP TABLE "+table+"_live")
			_, err := documents.Collection(table).DeleteOne(t.Context(), bson.M{"title": "b"})
			testenv.Check(t, err)
			publish("abcdey")

			testenv.Check(t, os.RemoveAll(data))
			spider += "source = 'renamed'\n"
			publish("abcdez")
			table += "2"
			publish("abcdez")
		})
	}
}

func TestARejectedItemIsShownUntilItIsWritten(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, nil).Numbered()
	p := newProject(t, site.URL, "plugins.out = { use = 'sql', dsn = 'sqlite:out.db', key = ['title'] }\n"+titles+"tasks.urls = ['SITE/p/{1..4}']")
	file := filepath.Join(p.dir, "out.db")
	db := testenv.OpenSQL(t, file, "CREATE TABLE s (title TEXT PRIMARY KEY CHECK (title != '3'))")
	run := p.start("run s")
	run.awaitLog("items were not written")
	<-run.ended
	testenv.Equal(t, testenv.Column(t, db, "SELECT title FROM s ORDER BY 1"), []string{"1", "2", "4"})
	testenv.Contains(t, p.rows("plugins", "plugin", "state", "lag", "error"), "out incomplete 0 1 item was not written: s 3: ", "CHECK")
	testenv.Contains(t, p.run(0, "plugins replay out"), "1 item was not written by out", "s 3: ")

	testenv.OpenSQL(t, file, "DROP TABLE s")
	p.run(0, "plugins replay out")
	testenv.Equal(t, testenv.Column(t, db, "SELECT title FROM s ORDER BY 1"), []string{"1", "2", "3", "4"})
	testenv.Equal(t, p.rows("plugins", "state"), []string{"ok", "ok"})
}
