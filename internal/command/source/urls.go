package source

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/recrawl/recrawl/internal/command/strict"
)

// maxRangeURLs is far above any real list, and catches a slip of the finger.
const maxRangeURLs = 1e9

// numberRange matches {1..100} and {0..100..20}.
var numberRange = regexp.MustCompile(`\{(\d{1,18})\.\.(\d{1,18})(?:\.\.([1-9]\d{0,17}))?\}`)

func (t *Tasks) compileURLs(list strict.Value) reader {
	var addresses []address
	for _, value := range list.List() {
		a := t.readAddress(value)
		count := 1.0 // a float cannot overflow here
		for _, match := range numberRange.FindAllStringSubmatch(a.pattern, -1) {
			from, to, step := rangeBounds(match)
			count *= float64((to-from)/step + 1)
		}
		if count > maxRangeURLs {
			value.Errorf("its ranges give %.0f URLs, and the limit is %.0f", count, float64(maxRangeURLs))
		}
		addresses = append(addresses, a)
	}
	if len(addresses) == 0 {
		list.Errorf("the list is empty")
	}
	return func(ctx context.Context, to *sink) error {
		for i, a := range addresses {
			where := "urls row " + strconv.Itoa(i+1)
			add := func(text string) error {
				url, err := a.fill(ctx, text)
				if err != nil {
					return to.add(row{where: where, url: text, err: err})
				}
				return to.addText(where, url)
			}
			if err := expand("", a.pattern, add); err != nil {
				return err
			}
		}
		return nil
	}
}

// rangeBounds gives a negative step to a range that counts down.
func rangeBounds(match []string) (from, to, step int64) {
	from, _ = strconv.ParseInt(match[1], 10, 64) // the pattern allows only digits
	to, _ = strconv.ParseInt(match[2], 10, 64)
	step, _ = strconv.ParseInt(match[3], 10, 64)
	step = max(step, 1)
	if to < from {
		step = -step
	}
	return from, to, step
}

// expand calls add for each URL that the ranges in rest give, with done before it.
// {001..100} keeps its leading zeros.
func expand(done, rest string, add func(string) error) error {
	match := numberRange.FindStringSubmatch(rest)
	if match == nil {
		return add(done + rest)
	}
	before, after, _ := strings.Cut(rest, match[0])
	width := 0
	for _, bound := range match[1:3] {
		if bound[0] == '0' {
			width = max(width, len(bound))
		}
	}
	from, to, step := rangeBounds(match)
	for n := from; n >= min(from, to) && n <= max(from, to); n += step {
		if err := expand(fmt.Sprintf("%s%s%0*d", done, before, width, n), after, add); err != nil {
			return err
		}
	}
	return nil
}
