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

// sourceTasks is how many tasks each source gives.
const sourceTasks = 100_000

// sourcesJob crawls the same small pages from each kind of task source.
func sourcesJob() {
	s := &site{}
	defer s.close()
	origin := s.listen(false).URL
	byID := fmt.Sprintf(`, url = "%s/p/{id}"`, origin)
	listing := httptest.NewServer(listingHandler(origin))
	defer listing.Close()

	var c comparison
	run := func(name, tasks string, prepare func(*project)) {
		p := newProject("allow_hosts = '127.0.0.1'\n" + spiderOf(tasks, jsonRules))
		defer p.remove()
		if prepare != nil {
			prepare(p)
		}
		c.add(name, p.run(sourceTasks, 1))
	}
	run("urls", fmt.Sprintf(`urls = "%s/p/{1..%d}"`, origin, sourceTasks), nil)
	run("file, CSV", `file = "ids.csv"`+byID, func(p *project) { p.write("ids.csv", "id\n"+lines(sourceTasks, strconv.Itoa)) })
	run("file, JSON Lines", `file = "ids.jsonl"`+byID, func(p *project) { p.write("ids.jsonl", lines(sourceTasks, idObject)) })
	run("file, xlsx", `file = "ids.xlsx"`+byID, fillWorkbook)
	run("sitemap", fmt.Sprintf(`sitemap = "%s/sitemap.xml"`, listing.URL), nil)
	run("api", fmt.Sprintf(`api.url = "%s/?page={page}"`, listing.URL)+byID, nil)
	fromSQLite := `sql.dsn = "sqlite:ids.db", sql.query = "SELECT id FROM ids"` + byID
	run("sql, SQLite", fromSQLite, fillSQLite)
	run("sql, SQLite, with on_done", fromSQLite+`, sql.on_done = "UPDATE ids SET done = 1 WHERE id = {id}"`, fillSQLite)
	run("spider", `spider = "first", url = "{url}"`, func(p *project) { runFirstSpider(p, origin) })
	if *sqlDSN != "" {
		run("sql, PostgreSQL", fmt.Sprintf(`sql.dsn = %q, sql.query = "SELECT generate_series(1, %d) AS id"`, *sqlDSN, sourceTasks)+byID, nil)
	}
	if *mongo != "" {
		uri := newDatabase()
		run("mongo", fmt.Sprintf(`mongo = { uri = %q, collection = "ids" }`, uri)+byID, func(*project) { fillMongo(uri) })
	}
	if *redis != "" {
		tasks := fmt.Sprintf(`redis = { url = "redis://%s", list = "recrawl-bench", wait = "100ms" }`, *redis)
		run("redis", tasks+byID, func(*project) { fillRedis() })
	}
	c.print(sourceTasks, "pages")
}

func idObject(id int) string { return fmt.Sprintf(`{"id":%d}`, id) }

// listingHandler lists the products as a paged JSON API, or as a sitemap if no page is asked for.
func listingHandler(origin string) http.HandlerFunc {
	const perPage = 1000
	return func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.FormValue("page"))
		if page == 0 {
			urls := lines(sourceTasks, func(id int) string { return fmt.Sprintf("<url><loc>%s/p/%d</loc></url>", origin, id) })
			must(fmt.Fprintf(w, "<urlset>%s</urlset>", urls))
			return
		}
		rows := lines(perPage, func(i int) string { return idObject(min((page-1)*perPage+i, sourceTasks)) })
		must(fmt.Fprintf(w, "[%s]", strings.Join(strings.Fields(rows), ",")))
	}
}

func fillWorkbook(p *project) {
	book := excelize.NewFile()
	check(book.SetCellValue("Sheet1", "A1", "id"))
	for id := 1; id <= sourceTasks; id++ {
		check(book.SetCellValue("Sheet1", fmt.Sprint("A", id+1), id))
	}
	check(book.SaveAs(filepath.Join(p.dir, "ids.xlsx")))
}

func fillSQLite(p *project) {
	db := must(sql.Open("sqlite", filepath.Join(p.dir, "ids.db")))
	must(db.Exec("CREATE TABLE ids (id INTEGER PRIMARY KEY, done)"))
	must(db.Exec("WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT ?) INSERT INTO ids SELECT i, 0 FROM n", sourceTasks))
	check(db.Close())
}

// runFirstSpider adds a spider named first, and runs it so that its items can be tasks.
func runFirstSpider(p *project, origin string) {
	config := must(os.ReadFile(filepath.Join(p.dir, "config.toml")))
	first := strings.ReplaceAll(configOf(spiderOver(origin, sourceTasks, jsonRules)), "spiders.s", "spiders.first")
	p.write("config.toml", string(config)+first)
	measure(p.command("run", "first"))
}

func fillMongo(uri string) {
	ctx := context.Background()
	documents := make([]bson.M, sourceTasks)
	for i := range documents {
		documents[i] = bson.M{"id": i + 1}
	}
	client := must(mongodb.Connect(options.Client().ApplyURI(uri)))
	must(client.Database(filepath.Base(uri)).Collection("ids").InsertMany(ctx, documents))
	check(client.Disconnect(ctx))
}

func fillRedis() {
	client := goredis.NewClient(&goredis.Options{Addr: *redis})
	entries := strings.Fields(lines(sourceTasks, idObject))
	check(client.RPush(context.Background(), "recrawl-bench", entries).Err())
	check(client.Close())
}
