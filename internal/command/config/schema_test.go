package config

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/internal/command/config/schema"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/internal/testenv"
)

// everyTable has each table that the readers look into only if it is there. Its values need not be valid.
const everyTable = `plugins.x = {}
[defaults]
checks = {}
hosts.x = {}
proxies = {}
login = { expect = {} }
[defaults.pages.x]
each = { header = "Link" }
paginate = { until = {} }
render = {}
expect = { header = "Link" }
follow = [{ header = "Link", until = {} }]
fields = { x = { header = "Link" }, y = { each = "a" } }
[spiders]
a.tasks.file = "x"
b.tasks.sql = {}
c.tasks.mongo = {}
d.tasks.api = {}
e.tasks.redis = {}
f.tasks.rabbitmq = {}`

// A schemaWalk finds tables in the schema. A table is known by the path at which it is defined.
type schemaWalk struct {
	root schema.Shape
	// described and asked hold the keys of each table.
	described, asked map[string][]string
}

// tableIn returns the table that a shape allows, if any.
func (w *schemaWalk) tableIn(shape schema.Shape, id string) (table schema.Shape, tableID string, found bool) {
	if name, isRef := strings.CutPrefix(shape.Ref, schema.RefPrefix); isRef {
		return w.tableIn(w.root.Definitions[name], "#"+name)
	}
	for _, option := range shape.AnyOf {
		table, tableID, found = w.tableIn(option, id)
		if found {
			return table, tableID, true
		}
	}
	return shape, id, shape.Type == "object"
}

func (w *schemaWalk) describe(t *testing.T, shape schema.Shape, id string) {
	table, id, found := w.tableIn(shape, id)
	if _, seen := w.described[id]; !found || seen {
		return
	}
	w.described[id] = slices.Collect(maps.Keys(table.Properties))
	for key, member := range table.Properties {
		if member.Description == "" {
			t.Errorf("%s.%s has no description", id, key)
		}
		w.describe(t, member, id+"."+key)
	}
	if others, ok := table.Others.(schema.Shape); ok {
		w.describe(t, others, id+".*")
	}
}

// note records the keys that the readers asked the table at a path for.
func (w *schemaWalk) note(path string, keys []string) {
	table, id := w.root, ""
	for step := range strings.FieldsFuncSeq(strings.ReplaceAll(path, "[0]", ""), func(r rune) bool { return r == '.' }) {
		member, isFixed := table.Properties[step]
		if !isFixed {
			member, _ = table.Others.(schema.Shape)
			step = "*"
		}
		table, id, _ = w.tableIn(member, id+"."+step)
	}
	// The keys of a table without fixed ones are the user's names.
	if len(table.Properties) > 0 || table.Others == nil {
		w.asked[id] = append(w.asked[id], keys...)
	}
}

func TestTheSchemaHasTheKeysThatAreRead(t *testing.T) {
	w := &schemaWalk{root: schema.Config(), described: map[string][]string{}, asked: map[string][]string{}}
	w.describe(t, w.root, "")
	_, _ = Parse("config.toml", []byte(everyTable), func(l *loader) {
		l.observe = func(document *strict.Document) {
			for path, keys := range document.Asked() {
				w.note(path, keys)
			}
		}
	})
	for id, keys := range w.asked {
		for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
			if !slices.Contains(w.described[id], key) {
				t.Errorf("%s.%s is read, so describe it in schema/keys.go", id, key)
			}
		}
	}
	for id, keys := range w.described {
		for _, key := range keys {
			if !slices.Contains(w.asked[id], key) {
				t.Errorf("%s.%s is in the schema but was not read; remove it, or add its table to everyTable", id, key)
			}
		}
	}
}

// This finds the keys of a new table that everyTable lacks.
func TestTheSchemaNamesEveryKeyInTheReadersSource(t *testing.T) {
	askedKey := regexp.MustCompile(`(?:\b(?:t|table|tasks|root)|Table\(\))\.(?:Get|Require)\(("[a-z_]+")\)`)
	described := string(schema.JSON())
	found := 0
	for _, folder := range []string{".", "../rules", "../source"} {
		paths, err := filepath.Glob(folder + "/*.go")
		testenv.Check(t, err)
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			source, err := os.ReadFile(path)
			testenv.Check(t, err)
			for _, match := range askedKey.FindAllStringSubmatch(string(source), -1) {
				found++
				if !strings.Contains(described, match[1]+": {") {
					t.Errorf("%s reads %s, so describe it in schema/keys.go", path, match[1])
				}
			}
		}
	}
	testenv.Equal(t, found > 100, true)
}
