package strict

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// maxListed keeps a message short where there are a thousand spiders.
const maxListed = 60

// Suggest names the option nearest to a word, or else all of them.
func Suggest(word string, options []string) string {
	// A near option differs in one character, or in up to a third of them.
	maxDistance := max(1, utf8.RuneCountInString(word)/3)
	best := ""
	bestDistance := maxDistance + 1
	for _, option := range options {
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(option))
		// The same letters in another order count as one slip.
		if sortedRunes(word) == sortedRunes(option) {
			distance = min(distance, 1)
		}
		if distance < bestDistance && word != "" {
			best = option
			bestDistance = distance
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(options) == 0:
		return "there are none"
	case len(options) > maxListed:
		return fmt.Sprintf("choose from %s and %d more", strings.Join(options[:maxListed], ", "), len(options)-maxListed)
	default:
		return "choose from " + strings.Join(options, ", ")
	}
}

func sortedRunes(s string) string { return string(slices.Sorted(slices.Values([]rune(s)))) }
