package main

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	goredis "github.com/redis/go-redis/v9"
	"github.com/xuri/excelize/v2"
	"go.mongodb.org/mongo-driver/v2/bson"
	mongodb "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// sourcesJob crawls the same small pages from each kind of task source.
func sourcesJob() {
	const count, perPage = 100_000, 1000
	s := &site{}
	defer s.close()
	ctx, origin := context.Background(), s.listen(false).URL
	byID := fmt.Sprintf(`, url = "%s/p/{id}"`, origin)
	listing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page, _ := strconv.Atoi(r.FormValue("page")); page == 0 {
			must(fmt.Fprintf(w, "<urlset>%s</urlset>", lines(count, func(id int) string { return fmt.Sprintf("<url><loc>%s/p/%d</loc></url>", origin, id) })))
		} else {
			rows := lines(perPage, func(i int) string { return fmt.Sprintf(`{"id":%d}`, min((page-1)*perPage+i, count)) })
			must(fmt.Fprintf(w, "[%s]", strings.Join(strings.Fields(rows), ",")))
		}
	}))
	defer listing.Close()

	var c contest
	run := func(name, tasks string, prepare func(*project)) {
		p := newProject("allow_hosts = '127.0.0.1'\n" + spiderOf(tasks, jsonRules))
		defer p.remove()
		if prepare != nil {
			prepare(p)
		}
		c.add(name, p.run(count, 1))
	}
	run("urls", fmt.Sprintf(`urls = "%s/p/{1..%d}"`, origin, count), nil)
	run("file, CSV", `file = "ids.csv"`+byID, func(p *project) { p.write("ids.csv", "id\n"+lines(count, strconv.Itoa)) })
	run("file, JSON Lines", `file = "ids.jsonl"`+byID, func(p *project) {
		p.write("ids.jsonl", lines(count, func(id int) string { return fmt.Sprintf(`{"id":%d}`, id) }))
	})
	run("file, xlsx", `file = "ids.xlsx"`+byID, func(p *project) {
		book := excelize.NewFile()
		check(book.SetCellValue("Sheet1", "A1", "id"))
		for id := 1; id <= count; id++ {
			check(book.SetCellValue("Sheet1", fmt.Sprint("A", id+1), id))
		}
		check(book.SaveAs(filepath.Join(p.dir, "ids.xlsx")))
	})
	run("sitemap", fmt.Sprintf(`sitemap = "%s/sitemap.xml"`, listing.URL), nil)
	run("api", fmt.Sprintf(`api.url = "%s/?page={page}"`, listing.URL)+byID, nil)
	table := func(p *project) {
		db := must(sql.Open("sqlite", filepath.Join(p.dir, "ids.db")))
		must(db.Exec("CREATE TABLE ids (id INTEGER PRIMARY KEY, done); WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT ?) INSERT INTO ids SELECT i, 0 FROM n", count))
		check(db.Close())
	}
	fromSQLite := `sql.dsn = "sqlite:ids.db", sql.query = "SELECT id FROM ids"` + byID
	run("sql, SQLite", fromSQLite, table)
	run("sql, SQLite, with on_done", fromSQLite+`, sql.on_done = "UPDATE ids SET done = 1 WHERE id = {id}"`, table)
	run("spider", `spider = "first", url = "{url}"`, func(p *project) {
		config := must(os.ReadFile(filepath.Join(p.dir, "config.toml")))
		p.write("config.toml", string(config)+strings.ReplaceAll(configOf(spiderOver(origin, count, jsonRules)), "spiders.s", "spiders.first"))
		measure(p.command("run", "first"))
	})
	if *sqlDSN != "" {
		run("sql, PostgreSQL", fmt.Sprintf(`sql.dsn = %q, sql.query = "SELECT generate_series(1, %d) AS id"`, *sqlDSN, count)+byID, nil)
	}
	if *mongo != "" {
		uri := newDatabase()
		run("mongo", fmt.Sprintf(`mongo = { uri = %q, collection = "ids" }`, uri)+byID, func(*project) {
			client, documents := must(mongodb.Connect(options.Client().ApplyURI(uri))), make([]bson.M, count)
			for i := range documents {
				documents[i] = bson.M{"id": i + 1}
			}
			must(client.Database(filepath.Base(uri)).Collection("ids").InsertMany(ctx, documents))
			check(client.Disconnect(ctx))
		})
	}
	if *redis != "" {
		run("redis", fmt.Sprintf(`redis = { url = "redis://%s", list = "recrawl-bench", wait = "100ms" }`, *redis)+byID, func(*project) {
			client := goredis.NewClient(&goredis.Options{Addr: *redis})
			check(client.RPush(ctx, "recrawl-bench", strings.Fields(lines(count, func(id int) string { return fmt.Sprintf(`{"id":%d}`, id) }))).Err())
			check(client.Close())
		})
	}
	c.print(count, "pages")
}
