package spider

import (
	"encoding/json"
	"testing"
)

func TestFieldsKeepOrderAndDigits(t *testing.T) {
	fields := NewFields("z", "<a> \"书\"\n\xff", "a.b", RawJSON("1.50"), "n", nil, "list", []int{1})
	if want := Fields(`{"z":"<a> \"书\"\n�","a.b":1.50,"n":null,"list":[1]}`); fields != want || !json.Valid([]byte(fields)) {
		t.Fatalf("got %s", fields)
	}
	if got := fields.Text("a.b"); got != "1.50" {
		t.Errorf("got %q", got)
	}
	if got := fields.Without("z", "list").With("a.b", true).With("new", 1); got != `{"a.b":true,"n":null,"new":1}` {
		t.Errorf("got %s", got)
	}
	for _, bad := range []string{"[1]", "{", ""} {
		if _, err := ParseFields([]byte(bad)); err == nil {
			t.Errorf("%q was taken", bad)
		}
	}
}
