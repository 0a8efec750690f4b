package cli

import (
	"testing"

	"github.com/recrawl/recrawl/internal/testenv"
)

func TestJSONKeepsWhatATerminalWouldObeyAsEscapes(t *testing.T) {
	testenv.Equal(t, escapeUnprintable("{\"a\":\"书\u200e\u202e\u009b\x7f\\n\"}"), `{"a":"书\u200e\u202e\u009b\u007f\n"}`)
}
