package source

import (
	"net/http"
	"strings"
	"testing"
)

func FuzzTaskFileAndLinkHeader(f *testing.F) {
	for _, seed := range []string{"// a\n[{\"id\":1001.0}]\n# b", "{\n\"id\": 1\n}", "{\"id\":1e3},\nnull", `<a>; t="b,c"; rel=next`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var queue checkingQueue
		to := &sink{Tasks: &Tasks{}, queue: &queue, needed: []string{"id"}}
		_ = (&file{path: "t.jsonl"}).readText(strings.NewReader(text), to) // most texts are refused
		if queue.rows > len(text) {
			t.Fatalf("%q gives %d rows", text, queue.rows)
		}
		if link := nextLink(http.Header{"Link": {text}}); !strings.Contains(text, link) {
			t.Fatalf("%q gives the link %q", text, link)
		}
	})
}
