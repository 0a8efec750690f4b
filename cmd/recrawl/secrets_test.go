//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// In these settings CLOSED is a port that nobody listens on, and PASSWORD is hush, some signs, and mum.
var settingsWithPasswords = map[string]string{
	"keywords":  `spiders.pages.tasks.sql = { query = "SELECT 1", dsn = "host=127.0.0.1 port=CLOSED password='PASSWORD'" }`,
	"postgres":  `spiders.pages.tasks.sql = { query = "SELECT 1", dsn = "postgres://me:PASSWORD@127.0.0.1:CLOSED/db" }`,
	"parameter": `spiders.pages.tasks.sql = { query = "SELECT 1", dsn = "mysql://127.0.0.1:CLOSED/db?user=me&password=PASSWORD" }`,
	"driver":    `spiders.pages.tasks.sql = { query = "SELECT 1", dsn = "me:PASSWORD@tcp(127.0.0.1:CLOSED)/db" }`,
	"unknown":   `spiders.pages.tasks.sql = { query = "SELECT 1", dsn = "oracle://me:PASSWORD@127.0.0.1:CLOSED/db" }`,
	"redis":     `spiders.pages.tasks.redis = { list = "l", url = "redis://:PASSWORD@127.0.0.1:CLOSED/0" }`,
	"mongo":     `spiders.pages.tasks.mongo = { collection = "c", uri = "mongodb://me:PASSWORD@127.0.0.1:CLOSED/db?serverSelectionTimeoutMS=50" }`,
	"store":     `store = "mongodb://me:PASSWORD@127.0.0.1:CLOSED/db?serverSelectionTimeoutMS=50"`,
	"proxy":     `spiders.pages.proxies = ["socks4://me:PASSWORD@127.0.0.1:CLOSED"]`,
	"sink":      `plugins.sql.dsn = "host=127.0.0.1 port=none password=PASSWORD"`,
	"smtp":      `plugins.notify.email = { smtp = "smtp://me@a.example:PASSWORD@127.0.0.1:none", from = "me@a.example", to = ["me@a.example"] }`,
}

func TestNoErrorShowsAPassword(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	site := crawltest.NewSite(t, nil).Numbered()
	for name, setting := range settingsWithPasswords {
		for _, password := range []string{"hush@/#?%mum", "${WORD}"} {
			t.Run(name, func(t *testing.T) {
				config := strings.NewReplacer("PASSWORD", password, "CLOSED", testenv.FreePort(t)).Replace(setting)
				if !strings.Contains(config, ".tasks.") {
					config += "\nspiders.pages.tasks.urls = ['SITE/p/1']"
				}
				p := newProject(t, site.URL, config+"\nspiders.pages.pages.p.fields.title = 'h1'")
				p.env = []string{"WORD=hush@mum"}
				var all string
				for _, command := range []string{"check", "run pages --verbose", "batches pages"} {
					r := p.start(command)
					// A run keeps trying a task source that is down, so its first failure ends it.
					testenv.Await(t, command, func() bool { return r.hasEnded() || strings.Contains(r.stderr.String(), "refused") })
					r.kill()
					all += r.stdout.String() + r.stderr.String()
				}
				if name != "smtp" {
					testenv.Contains(t, all, "127.0.0.1")
				}
				all += p.readAll("data")
				if strings.Contains(all, "hush") || strings.Contains(all, "mum") {
					t.Errorf("the password shows in:\n%.2000s", all)
				}
			})
		}
	}
}

// readAll joins the files in a folder of the project, if it exists.
func (p *project) readAll(folder string) (all string) {
	_ = filepath.WalkDir(filepath.Join(p.dir, folder), func(path string, _ fs.DirEntry, _ error) error {
		all += p.read(strings.TrimPrefix(path, p.dir))
		return nil
	})
	return all
}

func TestRunSaysThatItWaitsForASecondary(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	primary := testenv.MongoDB(t, "--replSet", "rs0")
	secondary := testenv.MongoDB(t, "--replSet", "rs0")
	arbiter := testenv.MongoDB(t, "--replSet", "rs0")
	members := bson.A{
		bson.M{"_id": 0, "host": primary.Address},
		bson.M{"_id": 1, "host": secondary.Address, "priority": 0},
		bson.M{"_id": 2, "host": arbiter.Address, "arbiterOnly": true},
	}
	admin := testenv.OpenMongo(t, "mongodb://"+primary.Address+"/admin?directConnection=true")
	testenv.Check(t, admin.RunCommand(t.Context(), bson.M{"replSetInitiate": bson.M{"_id": "rs0", "members": members}}).Err())
	testenv.Primary(t, []*testenv.Server{primary})
	_, err := testenv.OpenMongo(t, primary.URI).Collection("c").InsertOne(t.Context(), bson.M{})
	testenv.Check(t, err)
	secondary.Kill()

	site := crawltest.NewSite(t, nil).Numbered()
	var runs []*process
	for i, setting := range []string{"store", "plugins.stats.mongo", "plugins.mongo.uri"} {
		config := fmt.Sprintf("%s = 'mongodb://%s/db%d?replicaSet=rs0'\n%stasks.urls = ['SITE/p/1']", setting, primary.Address, i, titles)
		run := newProject(t, site.URL, config).start("run s")
		runs = append(runs, run)
	}
	for _, run := range runs {
		run.awaitLog("a secondary is down or behind; check " + secondary.Address + ". An arbiter")
	}
	secondary.Start()
	for _, run := range runs {
		run.wait(0)
	}
}
