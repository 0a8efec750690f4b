//go:build unix

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/internal/command/shop"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestTheTeamExample(t *testing.T) {
	t.Parallel()
	p := newProject(t, serve(t, shop.New()), "")
	testenv.Check(t, os.CopyFS(p.dir, os.DirFS(filepath.Join(root, "examples", "team"))))
	p.env = []string{"SHOP_URL=" + p.site}

	const unset = "spiders/members/spiders.toml:9: spiders.members.login.form.password: the environment variable SHOP_PASSWORD is not set\n"
	testenv.Equal(t, p.run(2, "check"), unset)
	testenv.Contains(t, p.run(2, "run members"), unset)
	p.run(0, "run books")
	p.run(0, "run picks")
	testenv.Equal(t, len(p.rows("export books", "sku")), shop.Books)
	testenv.Equal(t, p.rows("export picks", "_source", "sku"), []string{"picks B0001", "picks B0002", "picks B0003"})
	testenv.Contains(t, p.run(0, "check picks --print"), `key = ["sku"]  # config.toml:13`, `fields.name = "h1"  # templates.toml:10`)

	p.env = append(p.env, "SHOP_PASSWORD=open-sesame")
	testenv.Contains(t, p.run(0, "check"), "is valid: 3 spiders")
	p.run(0, "run members")
	testenv.Equal(t, len(p.rows("export members", "sku")), 20)
}

func TestCheckListsEveryKindOfTrouble(t *testing.T) {
	t.Parallel()
	p := newProject(t, "", `[plugins.gone]
command = ["./no-such-program"]
spiders = ["a", "b"]
[defaults]
tasks.urls = ["http://127.0.0.1:1/"]
pages.p.fields.title = "h1"
[spiders.a]
[spiders.b]
[spiders.damaged]
[spiders.slow]
rate = "slow"
[spiders.typo]
tasks.file = "ids.csv"
pages.p.fields.shop = { value = "{suplier}" }
[spiders.sound]`)
	p.write("ids.csv", "url,supplier\nhttp://127.0.0.1:1/,a\n")
	testenv.Check(t, os.MkdirAll(filepath.Join(p.dir, "data", "spiders"), 0o700))
	p.write("data/spiders/damaged.db", strings.Repeat("not a database", 1000))
	testenv.Contains(t, p.run(2, "check"), "config.toml:11: spiders.slow.rate", "no-such-program", "(for spiders a, b)", "damaged.db",
		`config.toml:14: spiders.typo.pages.p.fields.shop.value: nothing gives {suplier}`, `did you mean "supplier"?`)
	testenv.Equal(t, p.run(0, "check sound"), "Spider sound is valid.\n")
}

func TestInitPointsToTheSchema(t *testing.T) {
	t.Parallel()
	p := newProject(t, "", "")
	p.run(0, "init")
	testenv.Equal(t, strings.HasPrefix(p.read("config.toml"), "#:schema ./recrawl.schema.json\n"), true)
	testenv.Equal(t, p.read("recrawl.schema.json"), p.run(0, "schema"))
	testenv.Equal(t, json.Valid([]byte(p.read("recrawl.schema.json"))), true)
}
