// Package duration reads durations that may count in days and weeks, and waits them out.
package duration

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	daysOrWeeks = regexp.MustCompile(`[\d.]+[dw]`)
	month       = regexp.MustCompile(`^[\d. ]+M *$`)
)

// Parse is time.ParseDuration with the units d and w, and no negative values.
func Parse(text string) (time.Duration, error) {
	if month.MatchString(text) {
		return 0, fmt.Errorf(`%q could be minutes or months: write m for minutes, and days or "@monthly" for a month`, text)
	}
	compact := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	d, err := time.ParseDuration(daysOrWeeks.ReplaceAllStringFunc(compact, inHours))
	if err != nil || d < 0 {
		return 0, fmt.Errorf(`%q is not a duration such as "500ms", "30s", "2h" or "7d"`, text)
	}
	return d, nil
}

// inHours rewrites "2d" as "48h" and "1w" as "168h". It leaves a bad number as it is.
func inHours(part string) string {
	days, err := strconv.ParseFloat(part[:len(part)-1], 64)
	if err != nil {
		return part
	}
	if strings.HasSuffix(part, "w") {
		days *= 7
	}
	return strconv.FormatFloat(24*days, 'f', -1, 64) + "h"
}

// Sleep waits for d. If the context ends first, it returns the context's error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
