package sink

import (
	"testing"

	"github.com/recrawl/recrawl/internal/testenv"
)

func TestANumberHasOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"12.50": "12.5", "1.25e1": "12.5", "-0.0": "0", "1E3": "1000", "-0.00120": "-0.0012", "1e400": "1e400", "10e-401": "1e-400",
		"12345678901234567890": "12345678901234567890",
	} {
		number, ok := ParseNumber(text)
		testenv.Equal(t, []any{number.String(), ok}, []any{want, true})
	}
	for _, text := range []string{"", "00123", "+1", " 1", "1 ", "1.", ".5", "1e", "-", "1,2", "0x1", "1e99999999999"} {
		if _, ok := ParseNumber(text); ok {
			t.Errorf("%q was read as a number", text)
		}
	}
}

func TestColumnsAreChecked(t *testing.T) {
	testenv.Contains(t, (&Settings{Columns: []string{"_ulr"}}).Check(), "_ulr", "_url")
	testenv.Contains(t, (&Settings{Columns: []string{Removed}}).Check(), "needs _spider")
	testenv.Check(t, (&Settings{Columns: []string{}}).Check())
}
