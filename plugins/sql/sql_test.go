package sql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin/plugintest"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

func removed(key string, fields spider.Fields) extensions.Signal {
	signal := plugintest.Scraped("京东", key, fields)
	signal.Kind = extensions.ItemRemoved
	return signal
}

func TestUpserts(t *testing.T) {
	for name, start := range testenv.SQLServers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dsn := start(t)
			db := testenv.OpenSQL(t, dsn, "CREATE TABLE own (sku VARCHAR(9) PRIMARY KEY, note TEXT)", "INSERT INTO own VALUES ('a', 'mine')", "CREATE TABLE loose (sku VARCHAR(9))")
			made := plugintest.New(t, &Plugin{}, fmt.Sprintf(`{"dsn": %q}`, dsn))
			first := plugintest.Scraped("京东", "a", `{"id":9007199254740993,"price":5,"late":null,"a\"; drop`+"`"+`":"'); --😀","tags":["x"],"new":true}`)
			signals := []extensions.Signal{first, first, plugintest.Scraped("京东", "A", `{"id":2}`)}
			for n := range 600 {
				signals = append(signals, plugintest.Scraped("other", fmt.Sprint(n), `{"id":0}`))
			}
			made.Deliver(signals...)
			made.Deliver(plugintest.Scraped("京东", "a", `{"price":5.25,"late":"now"}`), removed("A", `{}`))
			testenv.Equal(t, testenv.Column(t, db, "SELECT count(*) FROM test"), []string{"602"})
			testenv.Equal(t, testenv.Column(t, db, "SELECT "+db.Quote("a\"; drop`")+` FROM test
				WHERE id = 9007199254740993 AND id != 9007199254740992 AND price = 5.25 AND late = 'now' AND tags = '["x"]' AND new AND NOT _removed`), []string{"'); --😀"})
			testenv.Equal(t, testenv.Column(t, db, "SELECT _key FROM test WHERE _removed AND _removed_at IS NOT NULL AND id = 2"), []string{"A"})

			made.Stream = extensions.Stream{Store: made.Stream.Store, Spider: "renamed", FormerNames: "test"}
			made.Deliver(first)
			testenv.Equal(t, testenv.Column(t, db, "SELECT count(*) FROM test GROUP BY _spider"), []string{"602"})
			testenv.Equal(t, testenv.Column(t, db, "SELECT DISTINCT _spider FROM test"), []string{"renamed"})

			own := plugintest.New(t, &Plugin{}, fmt.Sprintf(`{"dsn": %q, "table": "own", "key": ["sku"]}`, dsn))
			own.Deliver(plugintest.Scraped("京东", "a", `{"sku":"a","name":"x"}`), plugintest.Scraped("京东", "b", `{"sku":"b"}`), removed("a", `{"sku":"a"}`))
			testenv.Equal(t, testenv.Column(t, db, "SELECT note FROM own WHERE _removed AND name = 'x' UNION ALL SELECT sku FROM own WHERE NOT _removed"), []string{"mine", "b"})

			own.Deliver(plugintest.Scraped("another source", "b", `{"sku":"b"}`), removed("b", `{"sku":"b"}`))
			testenv.Equal(t, testenv.Column(t, db, "SELECT _source FROM own WHERE NOT _removed"), []string{"another source"})

			_, err := plugintest.New(t, &Plugin{}, fmt.Sprintf(`{"dsn": %q, "table": "own"}`, dsn)).TryDeliver(first)
			testenv.Contains(t, err, `key = ["sku"]`)
			_, err = plugintest.New(t, &Plugin{}, fmt.Sprintf(`{"dsn": %q, "table": "loose", "key": ["sku"]}`, dsn)).TryDeliver(plugintest.Scraped("s", "a", `{"sku":"a"}`))
			testenv.Contains(t, strings.ToLower(fmt.Sprint(err)), "unique")
		})
	}
}
