// Package linkheader reads the Link header of RFC 8288.
package linkheader

import (
	"regexp"
	"slices"
	"strings"
)

// A link is a target in angle brackets, and then parameters whose values may be quoted.
var (
	linkValue     = regexp.MustCompile(`<([^>]*)>((?:"(?:[^"\\]|\\.)*"|[^",<])*)`)
	linkParameter = regexp.MustCompile(`;\s*([^\s=;]+)\s*(?:=\s*("(?:[^"\\]|\\.)*"|[^;]*))?`)
)

// Targets returns the targets that have a relation type, from the lines of a Link header.
func Targets(lines []string, rel string) (targets []string) {
	for _, link := range linkValue.FindAllStringSubmatch(strings.Join(lines, ","), -1) {
		for _, parameter := range linkParameter.FindAllStringSubmatch(link[2], -1) {
			if !strings.EqualFold(parameter[1], "rel") {
				continue
			}
			types := strings.Fields(strings.Trim(parameter[2], `"' `))
			if slices.ContainsFunc(types, func(name string) bool { return strings.EqualFold(name, rel) }) {
				targets = append(targets, strings.TrimSpace(link[1]))
			}
			break // only the first rel counts
		}
	}
	return targets
}
