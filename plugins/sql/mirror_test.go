package sql

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin/plugintest"
	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

// A fixture is a table of its own on one server. In statements, $t stands for its name.
type fixture struct {
	*testing.T
	db        *sqldb.DB
	dsn, name string
	plugin    *Plugin
}

func (f *fixture) exec(statements ...string) {
	f.Helper()
	for _, statement := range statements {
		_, err := f.db.ExecContext(f.Context(), strings.ReplaceAll(statement, "$t", f.name))
		testenv.Check(f, err)
	}
}

// sink starts a plugin, with more settings after a comma.
func (f *fixture) sink(settings string) *plugintest.Harness {
	f.plugin = &Plugin{}
	return plugintest.New(f, f.plugin, fmt.Sprintf(`{"dsn": %q, "table": %q %s}`, f.dsn, f.name, settings))
}

// has checks the sorted values of an expression in the rows that a condition picks.
func (f *fixture) has(expression, where string, want ...string) {
	f.Helper()
	got := testenv.Column(f, f.db, fmt.Sprintf("SELECT %s FROM %s WHERE %s", expression, f.name, where))
	testenv.Equal(f, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func (f *fixture) rejects(rejections []string, parts ...string) {
	f.Helper()
	if len(rejections) != len(parts) {
		f.Fatalf("the rejections are %.300q, not those with %q", rejections, parts)
	}
	for i, part := range parts {
		testenv.Contains(f, rejections[i], part)
	}
}

// pick returns the text for the server: PostgreSQL, MySQL or SQLite.
func (f *fixture) pick(texts ...string) string { return texts[f.db.Dialect] }

// items returns items whose keys count from 1.
func items(fields ...string) (signals []extensions.Signal) {
	for i, object := range fields {
		signals = append(signals, plugintest.Scraped("s", fmt.Sprint(i+1), spider.Fields(object)))
	}
	return signals
}

const (
	live     = "NOT _removed"
	everyRow = "1 = 1"
	bySKU    = `, "key": ["sku"]`
)

func TestPublications(t *testing.T) {
	for server, start := range testenv.SQLServers {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			dsn := start(t)
			db := testenv.OpenSQL(t, dsn)
			tables := 0
			for name, test := range publications {
				tables++
				t.Run(name, func(t *testing.T) {
					test(&fixture{T: t, db: db, dsn: dsn, name: fmt.Sprint("t", tables)})
				})
			}
		})
	}
}

var publications = map[string]func(*fixture){
	"a spider marks only its own other rows": func(f *fixture) {
		ours := f.sink("")
		theirs := f.sink("")
		theirs.Stream.Spider = "TEST"
		ours.Publish()
		ours.Publish(items(`{"a":1}`, `{"a":2}`, `{"a":3}`)...)
		theirs.Publish(items(`{"a":4}`)...)
		f.exec("INSERT INTO $t (_id, a, _removed) VALUES ('mine', 5, false)")
		ours.Publish(items(`{"a":1}`)...)
		f.has("a", live, "1", "4", "5")
		f.has("a", "_removed_at IS NOT NULL", "2", "3")
		ours.Publish()
		f.has("a", live, "4", "5")
		ours.Publish(items(`{"a":1}`, `{"a":2}`)...)
		f.has("a", "_removed_at IS NULL AND NOT _removed", "1", "2", "4", "5")
	},

	"it notices a changed table or settings": func(f *fixture) {
		sink := f.sink("")
		for _, change := range []string{"DELETE FROM $t WHERE a = 1", "ALTER TABLE $t DROP COLUMN a", "DROP TABLE $t"} {
			sink.Publish(items(`{"a":1}`, `{"a":2}`)...)
			f.has("a", live, "1", "2")
			testenv.Equal(f, f.sink("").Subscription().Mirrored.IsZero(), false)
			testenv.Equal(f, f.sink(`, "columns": ["_spider", "_removed"]`).Subscription().Mirrored.IsZero(), true)
			f.exec(change)
			testenv.Equal(f, sink.Subscription().Mirrored.IsZero(), true)
		}
	},

	"a field that is gone is cleared, and the user's columns stay": func(f *fixture) {
		f.exec("CREATE TABLE $t (sku VARCHAR(9) PRIMARY KEY, note TEXT, sale TEXT, stock INT NOT NULL DEFAULT 0)")
		f.sink(bySKU).Publish(items(`{"sku":"a","sale":"yes","stock":3,"new":1}`)...)
		f.exec("UPDATE $t SET note = 'mine'")
		f.rejects(f.sink(bySKU).Publish(items(`{"sku":"a"}`)...))
		f.has("note", "sale IS NULL AND stock = 0 AND new IS NULL", "mine")
	},

	"the owner chooses our columns": func(f *fixture) {
		f.exec("CREATE TABLE $t (sku VARCHAR(9) PRIMARY KEY)")
		for range 2 {
			f.rejects(f.sink(bySKU + `, "columns": []`).Publish(items(`{"sku":"a"}`)...))
		}
		sink := f.sink(bySKU + `, "columns": ["_spider", "_removed_at"]`)
		sink.Publish(items(`{"sku":"b"}`, `{"sku":"c"}`)...)
		sink.Publish(items(`{"sku":"b"}`)...)
		f.has("sku", "_removed_at IS NULL", "a", "b")
		f.exec("INSERT INTO $t VALUES ('z', NULL, NULL)")
	},

	"a second unique index changes no other row": func(f *fixture) {
		f.exec("CREATE TABLE $t (sku VARCHAR(9) PRIMARY KEY, name VARCHAR(9) UNIQUE"+f.pick("", "", " ON CONFLICT REPLACE")+", price INT)",
			"INSERT INTO $t VALUES ('u', 'user', 9)")
		sink := f.sink(bySKU)
		for range 2 {
			rejections := sink.Publish(items(`{"sku":"a","name":"x","price":1}`, `{"sku":"b","name":"x","price":2}`, `{"sku":"c","name":"user","price":3}`, `{"sku":"d","name":"y","price":4}`)...)
			f.rejects(rejections, "s 2:", "s 3:")
			f.has("price", everyRow, "1", "4", "9")
		}
		f.rejects(sink.Publish(items(`{"sku":"a","name":"x","price":1}`, `{"sku":"d","name":"x","price":5}`)...), "s 2:")
		f.has("price", live, "1", "4")
	},

	"a blind key column changes no other row": func(f *fixture) {
		twins := []string{`{"sku":"aB1","n":1}`, `{"sku":"Ab1","n":2}`}
		switch f.db.Dialect {
		case sqldb.PostgreSQL:
			f.exec("CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
			twins = append(twins, `{"sku":"áB1","n":3}`)
		case sqldb.MySQL:
			twins = append(twins, `{"sku":"áB1","n":3}`, `{"sku":"aB1 ","n":4}`)
		}
		f.exec("CREATE TABLE $t (sku VARCHAR(9) COLLATE " + f.pick("blind", "utf8mb4_general_ci", "NOCASE") + " PRIMARY KEY)")
		testenv.Equal(f, len(f.sink(bySKU).Publish(items(twins...)...)), len(twins)-1)
		f.has("n", live, "1")
	},

	"our own key column tells all keys apart": func(f *fixture) {
		keys := []string{"a", "A", "á", "a ", "007", strings.Repeat("长", 700)}
		fields := []string{`{"sku":7}`, `{"sku":12345678901234567890}`, `{"sku":12345678901234567891}`}
		sink := f.sink(bySKU)
		f.rejects(sink.Publish(items(fields[:1]...)...))
		f.rejects(sink.Publish(items(fields...)...))
		f.rejects(sink.Publish(items(fields[:2]...)...))
		f.has("sku", live, "7", "12345678901234567890")
		for _, key := range keys {
			fields = append(fields, string(spider.NewFields("sku", key)))
		}
		f.rejects(sink.Publish(items(append(fields, `{"sku":"a"}`, `{"sku":null}`)...)...), "another item", "no value for the key")
		f.has("sku", live, append(keys, "7", "12345678901234567890", "12345678901234567891")...)
	},

	"keys that the server respells stay live": func(f *fixture) {
		f.exec("CREATE TABLE $t (id " + f.pick("UUID", "CHAR(40)", "TEXT") + ", day DATE, n DECIMAL(9,2), PRIMARY KEY (id, day, n))")
		sink := f.sink(`, "key": ["id", "day", "n"]`)
		all := items(`{"id":"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11","day":"2027-1-4","n":1.5}`, `{"id":"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11","day":"2027-01-05","n":2}`)
		f.rejects(sink.Publish(all...))
		f.has("_key", live, "1", "2")
		f.rejects(sink.Publish(all[0]))
		f.has("_key", live, "1")
	},

	"a value that its column would change is rejected alone": func(f *fixture) {
		f.exec("CREATE TABLE $t (sku INT PRIMARY KEY, name VARCHAR(5) CHECK (length(name) < 6), price DECIMAL(9,2), n INT, ratio FLOAT(20), day DATE)")
		bad := []string{`"name":"too long"`, `"n":"00123"`, `"ratio":0.12345678901234567891`, `"price":12345678901234567890`}
		if f.db.Dialect != sqldb.SQLite {
			bad = append(bad, `"name":"abcde "`, `"price":1.005`, `"n":7.5`, `"n":"many"`, `"n":3000000000`, `"day":"2027-01-04 10:30:00"`, `"day":"soon"`)
		}
		var fields []string
		for sku := range 100 {
			values := `"name":"ok","price":"19.9","n":7.0,"ratio":0.25,"day":"2027-01-04"`
			if sku%7 == 0 && sku/7 < len(bad) {
				values = bad[sku/7]
			}
			fields = append(fields, fmt.Sprintf(`{"sku":%d,%s}`, sku, values))
		}
		if f.db.Dialect == sqldb.MySQL {
			f.dsn += "?sql_mode=%27%27"
		}
		testenv.Equal(f, len(f.sink(bySKU).Publish(items(fields...)...)), len(bad))
		f.has("count(*)", "name = 'ok' AND price = 19.9 AND n = 7", fmt.Sprint(100-len(bad)))
		f.has("count(*)", everyRow, fmt.Sprint(100-len(bad)))
	},

	"NUL is stored or rejected": func(f *fixture) {
		rejections := f.sink("").Publish(items(`{"a":"x\u0000y"}`, `{"a":"z"}`)...)
		if f.db.Dialect == sqldb.PostgreSQL {
			f.rejects(rejections, "NUL")
			f.has("a", live, "z")
			return
		}
		f.has("a", live, "x\x00y", "z")
	},

	"our columns widen": func(f *fixture) {
		sink := f.sink("")
		all := items(`{"id":7,"n":7,"b":true}`, `{"n":7.5}`, `{"n":12345678901234567890}`, `{"n":0.1234567890123456789012}`, `{"n":"00123","b":"no"}`)
		for i := range all {
			sink.Deliver(all[i])
			f.has("id", "_key = '1'", "7")
		}
		f.has("n", live, "7", "7.5", "12345678901234567890", "0.1234567890123456789012", "00123")
		f.has("b", "b IS NOT NULL", f.pick("true", "true", "1"), "no")
	},

	"every name gets a column of its own": func(f *fixture) {
		long := strings.Repeat("长", 70)
		names := []string{"price", "Price", "PRICE", "xmin", "DB_ROW_ID", "rowid", strings.Repeat("名", 22), long + "a", long + "b", "", "a ", "😀", "a\x00b", "_KEY", "_ID", "100%?$1"}
		for round := range 2 {
			var fields spider.Builder
			for i, name := range names {
				fields.Add(name, fmt.Sprint(round, i))
			}
			f.rejects(f.sink("").Publish(items(string(fields.Fields()))...))
			target, err := f.plugin.open(f.Context(), plugintest.Stream)
			testenv.Check(f, err)
			testenv.Equal(f, len(target.(*table).columns), len(names)+10)
			for i, name := range names {
				f.has(target.(*table).column(name).quoted, live, fmt.Sprint(round, i))
			}
			slices.Reverse(names)
		}
	},

	"very many fields are written": func(f *fixture) {
		wide := func(count int, value string) string {
			var fields spider.Builder
			for i := range count {
				fields.Add(fmt.Sprint("f", i), value)
			}
			return string(fields.Fields())
		}
		sink := f.sink("")
		f.rejects(sink.Publish(items(wide(2100, "x"), wide(900, strings.Repeat("y", 20)), wide(240, "z"))...))
		f.has("_key", `f0 = 'x' AND _overflow LIKE '%"f2099":"x"%' OR f899 LIKE 'y%' OR _overflow LIKE '%"f899":"y%' OR f239 = 'z'`, "1", "2", "3")
		f.rejects(sink.Publish(items(`{"f0":"x"}`)...))
		f.has("f0", "NOT _removed AND _overflow IS NULL AND f1 IS NULL", "x")
	},

	"a new table shows the report's day, and an existing one keeps UTC": func(f *fixture) {
		item := items(`{"a":1}`)[0]
		item.Time = time.Date(2027, 1, 4, 20, 0, 0, 0, time.UTC)
		sink := f.sink("")
		f.plugin.mirror.Zone = time.FixedZone("", 8*60*60)
		shown := f.pick("(_scraped_at AT TIME ZONE 'Asia/Shanghai')::text", "_scraped_at", "_scraped_at")
		sink.Publish(item)
		f.has(shown, live, f.pick("2027-01-05 04:00:00", "2027-01-05 04:00:00.000", "2027-01-05T04:00:00+08:00"))
		f.exec("DROP TABLE $t", "CREATE TABLE $t (_id VARCHAR(191) PRIMARY KEY, _scraped_at "+f.pick("TIMESTAMPTZ", "DATETIME(3)", "TEXT")+")")
		sink.Publish(item)
		f.has(shown, live, f.pick("2027-01-05 04:00:00", "2027-01-04 20:00:00.000", "2027-01-04T20:00:00Z"))
	},
}

func TestAUserWhoMayOnlyWriteRows(t *testing.T) {
	t.Parallel()
	dsn := testenv.PostgreSQL(t)
	f := &fixture{T: t, db: testenv.OpenSQL(t, dsn), dsn: strings.Replace(dsn, "test@", "writer@", 1), name: "own"}
	f.exec("CREATE TABLE $t (sku TEXT PRIMARY KEY, _spider TEXT, _removed BOOLEAN)", "CREATE USER writer", "GRANT SELECT, INSERT, UPDATE ON $t TO writer")
	_, err := f.sink(bySKU).TryDeliver(items(`{"sku":"a"}`)...)
	testenv.Contains(t, err, "_key", "leave it out of the plugin's columns")
	sink := f.sink(bySKU + `, "columns": ["_spider", "_removed"]`)
	f.rejects(sink.Publish(items(`{"sku":"a"}`, `{"sku":"b"}`, `{"sku":"c","extra":1}`)...), "extra")
	f.rejects(sink.Publish(items(`{"sku":"a"}`)...))
	f.has("sku", live, "a")
	testenv.Equal(t, sink.Subscription().Mirrored.IsZero(), true)
}
