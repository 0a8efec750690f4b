//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// oldShop serves the pages of the fixture's second and third batch, as a proxy for any host.
func oldShop(t *testing.T) *crawltest.Site {
	site := crawltest.NewSite(t, nil)
	list := ""
	for _, id := range []int{1, 3, 4, 5, 6} {
		list += fmt.Sprintf("<a href=/p/%d>书 %[1]d</a>", id)
		site.Set(fmt.Sprint("/p/", id), fmt.Sprintf("<p id=%d class=店%d>¥%[1]d.50", id, id%2))
	}
	site.Set("/list", list)
	return site
}

// listings gives named values, so that a later version may add more.
func (p *project) listings() string {
	var all []string
	for _, listing := range [][2]string{
		{"batches", "batch state reason started_at finished_at elapsed_seconds tasks done failed items unchanged_pages"},
		{"export s --batch 1", "id listed price _key _source _url _batch _scraped_at"},
		{"export s", "id listed price _key _source _url _batch _scraped_at"},
		{"diff s --to 2", "change source key url before after"},
		{"failed s --batch 2", "url attempts error"},
		{"report --from 2027-01-01 --to 2027-01-31", "day source items added changed pages failed bytes elapsed_seconds"},
		{"plugins", "plugin state lag"},
	} {
		all = append(all, "$ "+listing[0])
		all = append(all, p.rows(listing[0], strings.Fields(listing[1])...)...)
	}
	return strings.Join(all, "\n") + "\n"
}

func (p *project) restoreMongoDB(uri string) {
	db := testenv.OpenMongo(p, uri)
	for line := range strings.Lines(p.read("mongodb.jsonl")) {
		var collection struct {
			Name               string
			Indexes, Documents []bson.Raw
		}
		testenv.Check(p, bson.UnmarshalExtJSON([]byte(line), true, &collection))
		testenv.Check(p, db.RunCommand(p.Context(), bson.D{{Key: "createIndexes", Value: collection.Name}, {Key: "indexes", Value: collection.Indexes}}).Err())
		if len(collection.Documents) > 0 {
			_, err := db.Collection(collection.Name).InsertMany(p.Context(), collection.Documents)
			testenv.Check(p, err)
		}
	}
}

func TestFormat1OpensWhole(t *testing.T) {
	for _, store := range []string{"folder", "MongoDB"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			site := oldShop(t)
			p := newProject(t, site.URL, "")
			testenv.Check(t, os.CopyFS(p.dir, os.DirFS("testdata/format1")))
			config := p.read("config.toml")
			dropStats := func() error { return os.Remove(filepath.Join(p.dir, "data/stats.db")) }
			if store == "MongoDB" {
				_, uri := testenv.ReplicaSet(t, 1, "old")
				p.restoreMongoDB(uri)
				config = fmt.Sprintf("store = '%s'\n%s", uri, config)
				dropStats = func() error {
					db := testenv.OpenMongo(t, uri)
					for _, collection := range []string{"daily_stats", "batch_stats", "stats_positions"} {
						if err := db.Collection(collection).Drop(t.Context()); err != nil {
							return err
						}
					}
					return nil
				}
			}
			p.write("config.toml", config)
			testenv.Equal(t, p.listings(), p.read("listings.txt"))
			testenv.Contains(t, p.run(0, "schedule"), "is paused")

			// The journal gives the same stats again.
			testenv.Check(t, dropStats())
			p.run(0, "plugins replay stats")
			testenv.Equal(t, p.listings(), p.read("listings.txt"))

			// Only the task that was left in the queue is fetched.
			p.run(0, "run s")
			testenv.Equal(t, site.TakeURIs(), []string{"http://shop.example/p/6"})
			testenv.Equal(t, p.rows("export s", "id", "listed", "_batch"), []string{"4 书 4 3", "6 书 6 3", "1 书 1 3", "3 书 3 3", "5 书 5 3"})
			testenv.Equal(t, p.rows("diff s", "change"), nil)
		})
	}
}
