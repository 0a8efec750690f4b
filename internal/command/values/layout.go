package values

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"
	"golang.org/x/text/width"
)

// A Layout reads times of one form.
type Layout struct{ goLayout string }

var (
	fromLetters = strings.NewReplacer("YYYY", "%Y", "yyyy", "%Y", "YY", "%y", "yy", "%y", "MMMM", "%B", "MMM", "%b", "MM", "%m",
		"DD", "%d", "dd", "%d", "HH", "%H", "mm", "%M", "ss", "%S")
	// As in Python, a leading zero is optional.
	unpadded = strings.NewReplacer("%%", "%%", "%d", "%-d", "%m", "%-m", "%I", "%-I")

	errLayoutMismatch = errors.New("it does not fit the layout")
)

// ParseLayout takes strftime's "%d/%m/%Y", the letters "DD/MM/YYYY" or Go's "02/01/2006".
func ParseLayout(layout string) (Layout, error) {
	goLayout := width.Fold.String(layout)
	if !strings.Contains(layout, "%") {
		goLayout = fromLetters.Replace(goLayout)
	}
	if strings.Contains(goLayout, "%") {
		// Where nothing parts the day from the month, both need their two digits.
		if !strings.Contains(goLayout, "%m%d") && !strings.Contains(goLayout, "%d%m") {
			goLayout = unpadded.Replace(goLayout)
		}
		var err error
		if goLayout, err = strftime.Layout(goLayout); err != nil {
			return Layout{}, err
		}
	}
	sample := time.Date(2001, time.November, 23, 0, 0, 0, 0, time.UTC)
	if parsed, err := time.Parse(goLayout, sample.Format(goLayout)); err != nil || parsed.Month() != sample.Month() {
		return Layout{}, fmt.Errorf(`%q is not a layout with a month, such as "%%d/%%m/%%Y"`, layout)
	}
	return Layout{goLayout}, nil
}

// Time returns the instant that a text in this layout shows, in now's zone.
// Relative says that the answer depends on now.
func (l Layout) Time(text string, now time.Time) (at time.Time, relative bool, err error) {
	text = normalize(text)
	if at, err = time.ParseInLocation(l.goLayout, text, now.Location()); err != nil {
		// A list often shows its newest dates as "3 hours ago".
		if at, relative, _ := Time(text, now); relative {
			return at, true, nil
		}
		return time.Time{}, false, errLayoutMismatch
	}
	// Go gives the offset 0 to a zone name that is not that of now's location.
	if name, offset := at.Zone(); offset == 0 && strings.Contains(l.goLayout, "MST") {
		minutes, known := minutesByZone[name]
		if !known {
			return time.Time{}, false, errUnknownZone
		}
		at = at.Add(-time.Duration(minutes) * time.Minute)
	}
	relative = at.Year() == 0 // the layout has no year
	if relative {
		at = at.AddDate(nearestYear(at.Month(), at.Day(), now), 0, 0)
	}
	return at.In(now.Location()), relative, nil
}
