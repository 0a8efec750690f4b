package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/internal/testenv"
)

// sound makes a spider of any table.
const sound = "tasks.urls = ['http://a.example/']\npages.p.fields.title = 'h1'\n"

func write(t testing.TB, path, text string) {
	testenv.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testenv.Check(t, os.WriteFile(path, []byte(text), 0o600))
}

// load writes files into a new working folder, and loads its config.toml.
func load(t *testing.T, files map[string]string, options ...Option) *Config {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, text := range files {
		write(t, path, text)
	}
	c, err := Load("config.toml", options...)
	testenv.Check(t, err)
	return c
}

func faultyNames(c *Config) (names []string) {
	for _, faulty := range c.Faulty {
		names = append(names, faulty.Name)
	}
	return names
}

func TestASpiderLiesOverItsTemplatesAndTheDefaults(t *testing.T) {
	c := load(t, map[string]string{
		"config.toml": "include = 'teams/**/*.toml'\n[defaults]\nrate = 2\nretries = 9\ntags = ['a', 'b']\nheaders = { A = '1', B = '1' }",
		"teams/base.toml": "[templates.base]\nretries = 5\ntasks.urls = 'http://a.example/'\n" +
			"pages.p.fields = { price = { css = 'p', type = 'int' }, value = 'b' }\n" +
			"[templates.shop]\nextends = 'base'\ntasks.file = 'ids.txt'\nheaders.B = '{site}'",
		"teams/x/s.toml": "[spiders.s]\nextends = 'shop'\ntags = ['c']\nvars.site = 'a.example'\n" +
			"pages.p.fields = { header = 'h1', price.xpath = '//p' }\n[plugins.own]\ncommand = 'x'",
		"teams/x/.#s.toml": "an editor's lock",
		"teams/ids.txt":    "http://a.example/1",
	})
	s, err := c.Spider("s")
	testenv.Check(t, err)
	testenv.Equal(t, []any{s.Job.Rate, s.Job.Retries, s.Tags}, []any{2.0, 5, []string{"c"}})
	testenv.Equal(t, s.Job.Headers, map[string]string{"A": "1", "B": "a.example"})
	testenv.Equal(t, s.Rules.Columns(""), []string{"price", "value", "header"})
	testenv.Equal(t, c.Plugin("own").Dir, filepath.Join(c.Dir, "teams", "x"))
	testenv.Equal(t, len(c.Files), 3)
	_, err = s.Tasks.Check(t.Context())
	testenv.Check(t, err)

	price := s.Settings.Unread().Table().Get("pages").Table().Get("p").Table().Get("fields").Table().Get("price").Table()
	origin := price.Get("type").Origin()
	testenv.Equal(t, origin.String(), filepath.Join("teams", "base.toml:4"))
	testenv.Equal(t, origin.Keys, []any{"templates", "base", "pages", "p", "fields", "price", "type"})
	testenv.Equal(t, price.Get("xpath").Origin().Keys[:2], []any{"spiders", "s"})
	// What is printed is a config with the same rules.
	testenv.Equal(t, parse(t, c.Merged(s)).Spiders[0].Rules.Version(""), s.Rules.Version(""))
}

func TestAFaultSetsAsideOnlyItsSpiders(t *testing.T) {
	for name, test := range map[string]struct{ more, faulty, problem string }{
		"own setting": {"[spiders.a]\nrate = 'x'", "a", "more.toml:2: spiders.a.rate: it must be a number, without quotes"},
		"variable":    {"[spiders.a]\nvars.token = '${RECRAWL_UNSET}'", "a", "RECRAWL_UNSET is not set"},
		"no table":    {"spiders.a = 1", "a", "more.toml:1: spiders.a: it must be a table"},
		"template": {
			"[templates.t]\nrate = 'x'\n[spiders]\na.extends = 't'\nb.extends = 't'\nc.extends = 't'\nd.extends = 't'\ne = { extends = 't', rate = 1 }",
			"a b c d", "more.toml:2: templates.t.rate: it must be a number, without quotes (for spiders a, b, c and 1 more)",
		},
		"no template":     {"[templates.shop]\n[spiders.a]\nextends = 'shp'", "a", `spiders.a.extends: "shp" is not known; did you mean "shop"?`},
		"cycle":           {"templates = { t.extends = 'u', u.extends = 't' }\nspiders = { a.extends = 't', b.extends = 'u' }", "a b", "t → u → t"},
		"unused template": {"[templates.t]\nrat = 1", "", `more.toml:2: templates.t: unknown key "rat"`},
		"twice":           {"[spiders.a]\n[spiders.twin]", "twin", "more.toml:2: spiders.twin: it is also at config.toml:"},
		"case":            {"[spiders.Twin]", "Twin", "differs only in case"},
		"top level":       {"store = 'x'\n[spiders.a]", "a", "move it to config.toml"},
		"syntax":          {"[spiders.a]\nrate = \n[spiders.'b'.tasks]\n[spiders]\nc = {", "a b c", "more.toml:2: "},
		"no names":        {"<<<<<<< HEAD", "more.toml", "more.toml:1: "},
		"served":          {"[plugins.p]\nspiders = ['a']\n[spiders.a]", "a", "more.toml:1: plugins.p: it needs command"},
		"code":            {"[plugins.p]\ncommand = '${RECRAWL_UNSET} x'\n[spiders.a]\nplugin = 'p'", "a", "is not set (for spider a)"},
		"name in urls":    {"[spiders.a]\nvars.site = 'x'\ntasks.urls = 'http://{stie}/'", "a", `nothing gives {stie}`},
		"name in a rule":  {"[spiders.a]\nvars.site = 'x'\npages.p.fields.x.value = '{stie}'", "a", `did you mean "site"?`},
		"layout":          {"[spiders.a]\nsource = '{today:YYYY}'", "a", "needs a layout"},
		"day in a header": {"[spiders.a]\nheaders.Day = '{today}'", "a", "can read vars but not {today}"},
	} {
		t.Run(name, func(t *testing.T) {
			c := load(t, map[string]string{
				"config.toml": "include = 'more.toml'\n[defaults]\n" + sound + "[spiders.good]\n[spiders.twin]", "more.toml": test.more,
			})
			testenv.Equal(t, strings.Join(faultyNames(c), " "), test.faulty)
			testenv.Equal(t, len(c.Problems()), 1)
			testenv.Contains(t, c.Problems()[0], test.problem)
			testenv.Equal(t, c.Spiders[0].Name, "good")
			for _, faulty := range c.Faulty {
				_, err := c.Spider(faulty.Name)
				testenv.Equal(t, err.Error(), strings.Join(faulty.Problems, "\n"))
			}
		})
	}
}

func TestFaultsReachTheSpidersThatDependOnThem(t *testing.T) {
	c := load(t, map[string]string{
		"config.toml": "include = '*.toml'\n[defaults]\n" + sound +
			"[spiders]\nlast.tasks.spider = 'next'\nnext.tasks.spider = 'a'\nheir.extends = 't'\ncoded.plugin = 'p'\ngood = {}",
		"broken.toml": "[spiders.a]\nowner = 'ann'\ntags = ['x']\nkey = [\n[templates.t]\n[plugins.p]\ncommand = 'x'",
	})
	testenv.Equal(t, faultyNames(c), []string{"last", "next", "heir", "coded", "a"})
	testenv.Equal(t, []any{c.Faulty[4].Owner, c.Faulty[4].Tags}, []any{"ann", []string{"x"}})
	testenv.Contains(t, c.Faulty[0].Problems, "spider next, which gives its tasks, is set aside")
	testenv.Contains(t, c.Faulty[2].Problems, "broken.toml:")
	testenv.Equal(t, c.PluginNames(), []string{StatsPlugin})
}

func TestAFaultThatConcernsAllFailsTheLoad(t *testing.T) {
	for _, text := range []string{"timezone = 'x'", "defaults.rate = 'x'", "defaults = 1", "plugins.p = {}", "plugins.stats.x = 1", "include = '['"} {
		path := filepath.Join(t.TempDir(), "config.toml")
		write(t, path, text+"\n[spiders.a]\n"+sound)
		_, err := Load(path)
		testenv.Contains(t, err, "config.toml:1: ")
	}
}

func TestChangedSeesEveryFile(t *testing.T) {
	for name, change := range map[string]func(*testing.T){
		"edited":  func(t *testing.T) { write(t, "s/a.toml", "# more") },
		"main":    func(t *testing.T) { write(t, "config.toml", "") },
		"added":   func(t *testing.T) { write(t, "s/b.toml", "") },
		"missing": func(t *testing.T) { write(t, "later.toml", "") },
		"removed": func(t *testing.T) { testenv.Check(t, os.Remove("s/a.toml")) },
	} {
		t.Run(name, func(t *testing.T) {
			c := load(t, map[string]string{"config.toml": "include = ['s/*.toml', 'later.toml']", "s/a.toml": ""})
			write(t, "s/notes.txt", "")
			testenv.Equal(t, c.Changed(), false)
			change(t)
			testenv.Equal(t, c.Changed(), true)
		})
	}
}

func TestOnlyWhatShapesItemsChangesTheRules(t *testing.T) {
	shape := func(text string) string { return parse(t, "timezone = 'UTC'\n"+text).Spiders[0].Rules.Shape() }
	const shared = "[templates.t]\ntasks.urls = 'http://a.example/{q}'\npages.p.fields = { title = 'h1', shop.value = '{shop}' }\n" +
		"[spiders.s]\nextends = 't'\n"
	plain := shape("[spiders.s]\n" + sound + "pages.p.fields.shop.value = 'a'")
	// An open batch survives an upgrade only while this stays what is hashed.
	testenv.Equal(t, plain, strconv.FormatUint(xxh3.HashString(`p.fields={"title":"h1","shop":{"value":"a"}}UTC`), 36))
	testenv.Equal(t, shape(shared+"vars = { shop = 'a', q = 1 }"), plain)
	testenv.Equal(t, shape(shared+"vars = { shop = 'a', q = 2 }\nowner = 'x'\ntags = 'y'"), plain)
	testenv.Equal(t, shape(shared+"vars = { shop = 'b', q = 1 }") == plain, false)
	const included = shared + "pages.p.include = 'q'\nvars.shop = 'a'\nvars.q = "
	testenv.Equal(t, shape(included+"1") == shape(included+"2"), false)
}

func TestVariablesHaveDefaultsAndVarsCanBeOverridden(t *testing.T) {
	t.Setenv("EMPTY", "")
	t.Setenv("SET", "set")
	c := load(t, map[string]string{"config.toml": "[spiders.s]\n" + sound +
		"vars = { a = '${RECRAWL_UNSET:-x:-{y}}', b = '${EMPTY:-y}', c = '${SET:-z}', d = '$${SET:-z}', n = 1, e = '${RECRAWL_UNSET}' }"},
		WithVars("s", map[string]string{"n": "2", "e": "${SET}"}))
	testenv.Equal(t, c.Spiders[0].Vars.JSON(), `{"a":"x:-{y}","b":"y","c":"set","d":"${SET:-z}","e":"${SET}","n":2}`)
}

func TestSecretsStayMaskedThroughTemplatesAndVars(t *testing.T) {
	t.Setenv("MAP", "map-credential")
	t.Setenv("PLAIN", "plain-header-value")
	c := parse(t, `[defaults]
proxies = "http://me:abc@proxy:8080"
headers = { X-Api-Key = "header-secret", Authorization = "${PLAIN:-fallback-secret}", Cookie = "{crumb}" }
[templates.t]
tasks.urls = "http://a.example/?ak={map}&api_key={k}&t={token}&q={keyword}"
pages.p.fields.title = "h1"
[spiders.s]
extends = "t"
vars = { map = "${MAP}", k = "literal-key", token = "named-token", crumb = "cookie-secret", keyword = "kettles", pwd = "123" }`)
	s := c.Spiders[0]
	testenv.Equal(t, s.Job.Secrets, map[string]string{"ak": "map-credential", "api_key": "literal-key", "token": "named-token"})
	shown := c.Merged(s) + c.draftVars(s).JSON() + c.Secrets.Mask("map-credential plain-header-value cookie-secret")
	for _, secret := range []string{"-secret", "map-credential", "literal-key", "named-token", "plain-header-value", ":abc@", `"123"`} {
		if strings.Contains(shown, secret) {
			t.Errorf("%s shows in\n%s", secret, shown)
		}
	}
	testenv.Contains(t, shown, "kettles")
}

func BenchmarkLoadAThousandSpiders(b *testing.B) {
	shared, err := os.ReadFile("../../../examples/team/templates.toml")
	testenv.Check(b, err)
	for _, files := range []int{1, 1000} {
		dir := b.TempDir()
		texts := make([]string, files)
		for i := range 1000 {
			texts[i%files] += fmt.Sprintf("[spiders.s%d]\nextends = 'catalogue'\nschedule = '0 3 * * MON'\n"+
				"vars = { shop = 'https://%[1]d.example', channel = 'c', token = 'secret-%[1]d' }\n", i)
		}
		for i, text := range texts {
			write(b, filepath.Join(dir, "s", fmt.Sprint(i, ".toml")), text)
		}
		write(b, filepath.Join(dir, "config.toml"), "include = 's/*.toml'\n"+string(shared))
		var c *Config
		b.Run(fmt.Sprint("load/files=", files), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c, err = Load(filepath.Join(dir, "config.toml"))
				testenv.Check(b, err)
				testenv.Equal(b, len(c.Spiders), 1000)
			}
		})
		b.Run(fmt.Sprint("changed/files=", files), func(b *testing.B) {
			for b.Loop() {
				testenv.Equal(b, c.Changed(), false)
			}
		})
	}
}
