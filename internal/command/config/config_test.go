package config

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/recrawl/recrawl"
	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/testenv"
)

func parse(t *testing.T, text string) *Config {
	c, err := Parse("config.toml", []byte(text))
	testenv.Check(t, err)
	return c
}

// uncommentedSample returns the sample config with its commented-out keys switched on.
func uncommentedSample() string {
	return regexp.MustCompile(`(?m)^# (\w+ = )`).ReplaceAllString(recrawl.SampleConfig, "$1")
}

func TestTheSampleShowsTheDefaults(t *testing.T) {
	uncommented := uncommentedSample()
	testenv.Equal(t, strings.Count(recrawl.SampleConfig, "# ")-strings.Count(uncommented, "# ") > 10, true)
	plain := parse(t, recrawl.SampleConfig)
	spelled := parse(t, "\uFEFF"+strings.ReplaceAll(uncommented, "\n", "\r\n"))
	testenv.Equal(t, cmp.Diff(plain.Spiders[0].Job, spelled.Spiders[0].Job, cmpopts.IgnoreFields(batch.Job{}, "Log", "Schedule", "Zone")), "")
	testenv.Equal(t, plain.Store, spelled.Store)
}

func TestEveryProblemIsReportedWithItsLine(t *testing.T) {
	_, err := Parse("config.toml", []byte(`timezone = "Asia/Beijing"
[plugins.audit]
command = ["x"]
spiders = ["boks"]
[spiders.books]
schedule = "0 0 30 2 *"
concurency = 8
timeout = 5
per_host = 0
headers = { Authorization = "${RECRAWL_UNSET}" }
proxies = ["ftp://me:hunter2!@proxy"]
[spiders.books.tasks]
urls = ["http://a.example/"]
file = "a.csv"
[spiders.books.pages.list]
follow = [
  { css = "a", page = "list" },
  { css = "a[", page = "bok" },
]
[[spiders.books.pages.book.follow]]
xpath = "//a"
page = "book"
merge = true
[spiders.books.pages.book.fields]
price = { css = "p", type = "float" }
name = { requierd = true }
[spiders.a]
key = ["skus"]
tasks.spider = "a"
pages.p.fields.sku = "h1"
`))
	testenv.Equal(t, strings.Split(strings.ReplaceAll(err.Error(), "config.toml:", ""), "\n"), []string{
		`1: timezone: "Asia/Beijing" is not a zone such as "Asia/Shanghai" or "UTC"`,
		`4: plugins.audit.spiders[0]: "boks" is not known; did you mean "books"?`,
		`6: spiders.books.schedule: "0 0 30 2 *" names a day that never comes`,
		`7: spiders.books: unknown key "concurency"; did you mean "concurrency"?`,
		`8: spiders.books.timeout: it must be a duration in quotes, such as "30s"`,
		`9: spiders.books.per_host: it must be from 1 to 10000`,
		`10: spiders.books.headers.Authorization: the environment variable RECRAWL_UNSET is not set`,
		`11: spiders.books.proxies[0]: the proxy "ftp://me@proxy" is not like http://host:port or socks5://user:password@host:port`,
		`12: spiders.books.tasks.page: it is needed where there are several page rules; choose from list, book`,
		`14: spiders.books.tasks.file: it cannot stand beside urls`,
		`18: spiders.books.pages.list.follow[1].css: bad CSS selector "a[": "[" lacks its ]`,
		`18: spiders.books.pages.list.follow[1].page: "bok" is not known; did you mean "book"?`,
		`20: spiders.books.pages.book.follow: merge leads back to the page "book"`,
		`25: spiders.books.pages.book.fields.price.type: "float" is not known; choose from string, int, number, url, time, bool, text, file`,
		`26: spiders.books.pages.book.fields.name: it needs one of css, xpath, label, pairs, json, header, value or re`,
		`26: spiders.books.pages.book.fields.name: unknown key "requierd"; did you mean "required"?`,
		`28: spiders.a.key[0]: "skus" is not a field; did you mean "sku"?`,
		`29: spiders.a.tasks.spider: the spiders take their tasks from each other in a cycle: a → a`,
	})
}

func TestAFileThatIsNotTOMLSaysWhy(t *testing.T) {
	for text, want := range map[string]string{
		"\nre = \"\\d+\"": "config.toml:2: .*single quotes",
		"store = “data”":  "curly quotes",
		"# \xca\xe9":      "not UTF-8",
		"a = 1\n\na = 2":  "config.toml:3: ",
	} {
		if _, err := Parse("config.toml", []byte(text)); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

// Whatever stands in place of a value is taken or reported, and never panics.
func TestWrongTypesAreReported(t *testing.T) {
	lines := strings.Split(uncommentedSample(), "\n")
	refused := 0
	for i, line := range lines {
		key, _, isValue := strings.Cut(line, " = ")
		if !isValue || strings.HasPrefix(key, "#") {
			continue
		}
		for _, wrong := range []string{"1", "-1.5", "true", `""`, "[]", "[1]", "{}", "[{}]", "[[]]", "{ each = 1, fields = 1 }", "2027-01-02"} {
			edited := strings.Join(lines[:i], "\n") + "\n" + key + " = " + wrong + "\n" + strings.Join(lines[i+1:], "\n")
			if _, err := Parse("config.toml", []byte(edited)); err != nil {
				refused++
			}
		}
	}
	testenv.Equal(t, refused > 250, true)
}

func TestSecretsAreFound(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "from-the-environment{x}")
	t.Setenv("MAP", "map-credential")
	t.Setenv("BASE", "http://shop.example")
	c := parse(t, `plugins.stats.mongo = "mongodb://me:mongo%40pass@db/"
[spiders.s]
headers = { X-Api-Key = "header-secret", Referer = "plain-value" }
login = { url = "${BASE}/login", form = { password = "${SHOP_TOKEN}", user = "reader" } }
tasks.urls = ["${BASE}/?api_key=literal-key&keyword=notebooks&price=$${x}&key=laptops&ak=${MAP}", "${BASE}/?a=1&api_key=another-key"]
pages.p.fields.password = "input.password"`)
	testenv.Equal(t, c.Secrets.Mask("mongo@pass header-secret from-the-environment{x} literal-key"), "${password_unescaped} ${X-Api-Key} ${SHOP_TOKEN} ${api_key}")
	const innocent = "http://shop.example plain-value reader notebooks input.password"
	testenv.Equal(t, c.Secrets.Mask(innocent), innocent)
	testenv.Equal(t, c.Spiders[0].Job.Secrets, map[string]string{"api_key": "literal-key", "api_key2": "another-key", "ak": "map-credential"})
}
