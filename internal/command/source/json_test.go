package source_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/internal/testenv"
)

func TestJSONFiles(t *testing.T) {
	for _, test := range []struct {
		name, content, ids string
		failed             int64
	}{
		{"floats.jsonl", `{"id":7.0}` + "\n" + `{"ID":1001.0}` + "\n" + `{"id":1.002e3}`, "1001 1002 7", 0},
		{"floats.json", `[1001.0, 1002, " 3 "]`, "1001 1002 3", 0},
		{"versions.jsonl", `{"id":2.0}` + "\n" + `{"id":120.0}`, "120.0 2.0", 0},
		{"rounded.jsonl", `{"id":1.2345678901234568e+17}` + "\n" + `{"id":1001}`, "1001", 1},
		{"comments.jsonl", "// exported\n/* a */\n{\"id\":1},\n//b\n-- c\n2 rows\nnull\n\uFEFF{\"id\":2}", "1 2", 4},
		{"comments.txt", "// exported\n{\"id\":1}\nend", "1", 1},
		{"comments.csv", "id\n1\n// exported\n# by hand\n", "1", 2},
		{"array.jsonl", "// exported\n[\n{\"id\":1},\n{\"id\":2}\n]\n// end\n", "1 2", 0},
		{"joined.json", `[{"id":1}]` + "\n" + `[{"id":2}]`, "1 2", 0},
		{"indented.jsonl", "{\n \"id\": 1,\n \"tags\": [\n  5\n ]\n}\n{\n \"id\": 2\n}\n", "1 2", 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := fromFile(t, test.name, byID, test.content)
			testenv.Equal(t, c.Run().Counts.Failed, test.failed)
			requested := c.Site.TakeURIs()
			slices.Sort(requested)
			testenv.Equal(t, strings.ReplaceAll(strings.Join(requested, " "), "/p/", ""), test.ids)
		})
	}
}

func TestNothingAfterAJSONArrayIsLostSilently(t *testing.T) {
	for content, want := range map[string]string{
		`[{"id":1}] {"id":2}`: "not valid JSON", `[{"id":1}]] [{"id":2}]`: "not valid JSON", "[1, \"a\"]\n[2, \"b\"]": "several arrays",
	} {
		testenv.Contains(t, fromFile(t, "t.jsonl", byID, content).Run().Reason, want)
	}
}

func TestJSONStringsAreTrimmedAsCellsAre(t *testing.T) {
	c := fromFile(t, "t.jsonl", byID, `{"id": 1, "Code": " 00123 ", "shop": "京东\t"}`)
	c.Run()
	testenv.Equal(t, c.Items(), cleanItems[:1])
}
