package delivery

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/recrawl/recrawl/extensions"
)

// A Cursor is how far a subscriber has read, and what keeps it from going on.
type Cursor struct {
	Position int64  `cbor:"1,keyasint,omitempty"`
	Error    string `cbor:"2,keyasint,omitempty"`
	// Stuck is the label of a signal that fails even when it is sent alone.
	Stuck string `cbor:"3,keyasint,omitempty"`
	// Skip has the labels of the signals that the user chose to pass, one on each line.
	Skip string `cbor:"4,keyasint,omitempty"`

	// Offered is the highest number that a subscriber with a position of its own can have
	// got from this journal. One that names a higher position knew a later state of it.
	Offered int64 `cbor:"5,keyasint,omitempty"`
	// Store is that of the stream in which such a subscriber last had a delivery.
	Store string `cbor:"6,keyasint,omitempty"`

	// Rejected counts the items that the subscriber could not write, and Rejections
	// names the first of them, one on each line.
	Rejected   int64  `cbor:"7,keyasint,omitempty"`
	Rejections string `cbor:"8,keyasint,omitempty"`
}

// ErrCursorMoved says that someone else, such as `plugins replay`, moved a cursor.
var ErrCursorMoved = errors.New("the cursor was moved")

// A cursor names up to namedRejections of the rejected items, each in up to maxRejectionText characters.
const (
	namedRejections  = 20
	maxRejectionText = 500
)

// SkipStuck passes the signal that the subscriber is stuck on. Earlier choices stay, since a
// publication starts again after each failure.
func (c *Cursor) SkipStuck() { c.Skip = appendLine(c.Skip, c.Stuck) }

func (c *Cursor) skips(s *extensions.Signal) bool {
	return strings.Contains("\n"+c.Skip+"\n", "\n"+label(s)+"\n")
}

func (c *Cursor) noteRejections(rejections []string) {
	for _, rejection := range rejections {
		c.Rejected++
		if c.Rejected <= namedRejections {
			c.Rejections = appendLine(c.Rejections, fmt.Sprintf("%.*s", maxRejectionText, oneLine(rejection)))
		}
	}
}

// oneLine makes a site's text safe to print.
func oneLine(text string) string {
	isBlank := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	return strings.Join(strings.FieldsFunc(text, isBlank), " ")
}

func appendLine(lines, line string) string {
	if lines == "" {
		return line
	}
	return lines + "\n" + line
}
