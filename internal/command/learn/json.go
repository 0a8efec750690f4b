package learn

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
	"github.com/recrawl/recrawl/spider"
)

// A jsonStep is the last step of a path to a JSON value.
type jsonStep struct {
	parent *jsonStep
	key    string
	// index is the position in an array, or -1 for a key.
	index int
	value gjson.Result
}

// maxJSONDepth bounds the walk, whose time grows with the square of the depth.
const maxJSONDepth = 32

// appendJSONSpots adds a spot like base for each string, number and boolean in a value.
func appendJSONSpots(spots []spot, base spot, value gjson.Result) []spot {
	if value.Type != gjson.JSON {
		base.text = collapse(spider.TextOf(value))
		if base.text == "" {
			return spots
		}
		return append(spots, base)
	}
	if len(base.path.steps()) >= maxJSONDepth {
		return spots
	}
	isArray := value.IsArray()
	value.ForEach(func(key, inner gjson.Result) bool {
		child := base
		child.path = &jsonStep{parent: base.path, key: key.Str, index: -1, value: inner}
		if isArray {
			child.path.index = int(key.Num)
		}
		spots = appendJSONSpots(spots, child, inner)
		return true
	})
	return spots
}

// steps lists a path from its start. A nil path is the whole value.
func (s *jsonStep) steps() (steps []*jsonStep) {
	for ; s != nil; s = s.parent {
		steps = append(steps, s)
	}
	slices.Reverse(steps)
	return steps
}

// A jsonPath is a gjson path, and how brittle it looks.
type jsonPath struct {
	text string
	cost float64
}

func (p jsonPath) then(step string, cost float64) jsonPath {
	if p.text != "" {
		step = p.text + "." + step
	}
	return jsonPath{step, p.cost + cost}
}

const maxJSONPaths = 8

// jsonPaths returns the paths that lead along the steps. With many set, they take every
// element of each array.
func jsonPaths(steps []*jsonStep, many bool) []jsonPath {
	if len(steps) == 0 {
		return []jsonPath{{text: "@this"}}
	}
	paths := []jsonPath{{}}
	for i, step := range steps {
		var longer []jsonPath
		for _, path := range paths {
			longer = append(longer, step.extend(path, steps[i+1:], many)...)
		}
		slices.SortStableFunc(longer, func(a, b jsonPath) int { return cmp.Compare(a.cost, b.cost) })
		paths = longer[:min(len(longer), maxJSONPaths)]
	}
	if many {
		for i := range paths {
			paths[i].text = flatten(paths[i].text)
		}
	}
	return paths
}

// flatten makes a path that runs through arrays give one flat list.
func flatten(path string) string {
	arrays := 0
	for step := range strings.SplitSeq(path, ".") {
		if step == "#" {
			arrays++
		}
	}
	if path == "#" {
		return "@this"
	}
	return strings.TrimSuffix(path, ".#") + strings.Repeat("|@flatten", max(0, arrays-1))
}

// extend returns the ways to take this step. Rest are the steps after it.
func (s *jsonStep) extend(path jsonPath, rest []*jsonStep, many bool) []jsonPath {
	if s.index < 0 {
		longer := []jsonPath{path.then(gjson.Escape(s.key), 0.03)}
		if strings.ContainsAny(s.key, "0123456789") {
			// The key may be an id, which differs from page to page.
			longer[0].cost += 0.5
			longer = append(longer, path.then(digitsAndRest.ReplaceAllString(gjson.Escape(s.key), "*"), 0.9))
		}
		return longer
	}
	byPosition := path.then(strconv.Itoa(s.index), 0.9)
	if s.index == 0 {
		byPosition.cost -= 0.6
	}
	if many {
		return []jsonPath{path.then("#", 0), byPosition}
	}
	longer := []jsonPath{byPosition}
	s.value.ForEach(func(key, value gjson.Result) bool {
		isWanted := len(rest) > 0 && rest[0].key == key.Str
		if value.Type == gjson.String && !isWanted && namingKey.MatchString(key.Str) && plainText.MatchString(value.Str) {
			longer = append(longer, path.then(fmt.Sprintf(`#(%s=="%s")`, gjson.Escape(key.Str), value.Str), 0.25))
		}
		return true
	})
	return longer
}

var (
	digitsAndRest = lazyregexp.New(`[0-9].*`)
	// namingKey matches the keys by which an array's object says what it is.
	namingKey = lazyregexp.New(`(?i)^@?(type|kind|key|label|code|k|\w*name|title|propertyID)$`)
	// plainText needs no escape in a selector's quotes.
	plainText = lazyregexp.New(`^[^"'\\\pC]{1,40}$`)
)

// jsonCandidates suggests the paths to a JSON spot, behind a selector of its script or attribute.
func jsonCandidates(scope *Scope, at *spot, name string, many bool) (candidates []candidate) {
	holders := []candidate{{}}
	if at.node != nil {
		holders = jsonHolders(scope, at)
	}
	steps := at.path.steps()
	for _, holder := range holders {
		for _, path := range jsonPaths(steps, many) {
			c := holder
			c.family = byJSON
			c.JSON = path.text
			c.cost += 0.6 + path.cost
			if len(steps) > 0 {
				c.cost -= namesake(name, steps[len(steps)-1].key)
			}
			candidates = append(candidates, c)
		}
	}
	return candidates
}

func jsonHolders(scope *Scope, at *spot) []candidate {
	switch id := attr(at.node, "id"); {
	case at.attribute != "":
		holders := cheapest(cssCandidates(at.node, scope.root(), ""), 3)
		for i := range holders {
			holders[i].CSS += "::attr(" + at.attribute + ")"
		}
		return holders
	case strings.Contains(attr(at.node, "type"), "ld+json"):
		return []candidate{{Field: Field{CSS: "script[type='application/ld+json']"}, cost: 0.2}}
	case identifier.MatchString(id):
		return []candidate{{Field: Field{CSS: "script#" + id}, cost: 0.7}, {Field: Field{CSS: "script"}, cost: 1.2}}
	default:
		return []candidate{{Field: Field{CSS: "script"}, cost: 1.2}}
	}
}
