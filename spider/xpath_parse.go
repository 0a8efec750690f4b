package spider

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
	"github.com/recrawl/recrawl/internal/base/prune"
)

// An xpathPath is an everyday location path. It is walked here, since the library takes quadratic time over
// positions and duplicates, and cannot tell a Skimmer what it needs. Conditions are still the library's.
type xpathPath struct {
	isAbsolute bool
	steps      []xpathStep
	// isCounted says that it stands within count(). OfAll are the predicates of (path)[…].
	isCounted bool
	ofAll     []xpathPredicate
}

type xpathStep struct {
	// isDeep says that // comes before it.
	isDeep     bool
	axis, test string
	predicates []xpathPredicate
	// mark is on every element that it can select.
	mark prune.Mark
}

// An xpathPredicate has a condition, or else compares the position with a number, or with last() less a number.
type xpathPredicate struct {
	condition *xpathPool

	operator   string
	number     int
	isFromLast bool
}

const (
	xpathName   = `[A-Za-z_][\w-]*`
	xpathString = `(?:"([^"]*)"|'([^']*)')`
)

var (
	stepToken = lazyregexp.New(`^(?:(@)|(child|descendant|self|parent|ancestor|following-sibling|preceding-sibling)::)?` +
		`(text\(\)|node\(\)|\*|` + xpathName + `)$`)
	positionToken = lazyregexp.New(`^(?:position\(\)\s*(=|!=|<=?|>=?)\s*)?(?:(\d{1,9})|(last\(\))(?:\s*-\s*(\d{1,9}))?)$`)
	// conditionToken matches what cannot be a number: a comparison, a test of texts, or a plain path.
	conditionToken = lazyregexp.New(`^(?:(?:not|contains|starts-with)\(_\)|[^=]*(?:[=<>]| and | or ).*|@[\w-]+|(?:\.//)?[A-Za-z][\w/@]*)$`)
	// attributeCondition captures the name, and the text that the value must hold.
	attributeCondition = lazyregexp.New(`^@(` + xpathName + `)(?:\s*=\s*` + xpathString + `)?$|` +
		`^(?:contains|starts-with)\(\s*@(` + xpathName + `)\s*,\s*` + xpathString + `\s*\)$|` +
		`^contains\(concat\(["'] ["'], ?normalize-space\(@(class)\), ?["'] ["']\), ?["'] ([\w-]+) ["']\)$`)
)

// wrappedPath captures the path of count(path), or the path and the position of (path)[position] as sortGroups has left it.
var wrappedPath = lazyregexp.New(`^count\((.+)\)$|^\((.+) \| self::node\(\)\[false\(\)\]\)\[([^\[\]]+)\]$`)

// parseXPath returns nil for an expression that is left to the library. The source must be valid.
func parseXPath(source string) *xpathPath {
	token := wrappedPath.FindStringSubmatch(source)
	if token == nil {
		return parseXPathPath(source)
	}
	inner := token[1] + token[2]
	if !balanced(inner) {
		return nil
	}
	path := parseXPathPath(inner)
	if path == nil {
		return nil
	}
	path.isCounted = token[1] != ""
	if path.isCounted {
		return path
	}
	predicate, isPlain := parseXPathPredicate(token[3])
	if !isPlain || predicate.condition != nil {
		return nil
	}
	path.ofAll = []xpathPredicate{predicate}
	return path
}

func parseXPathPath(source string) *xpathPath {
	var parts []string
	start := 0
	scanOutside(source, func(i int) {
		if source[i] == '/' {
			parts = append(parts, source[start:i])
			start = i + 1
		}
	})
	parts = append(parts, source[start:])
	path := &xpathPath{isAbsolute: parts[0] == ""}
	isDeep := false
	for i, part := range parts {
		if part == "" {
			isDeep = i > 0
			continue
		}
		step, isPlain := parseXPathStep(strings.TrimSpace(part))
		isLast := i == len(parts)-1
		if !isPlain || step.axis == "attribute" && !isLast || isDeep && step.axis != "child" && step.axis != "attribute" {
			return nil
		}
		step.isDeep = isDeep
		isDeep = false
		path.steps = append(path.steps, step)
	}
	if len(path.steps) == 0 {
		return nil
	}
	return path
}

func parseXPathStep(source string) (step xpathStep, isPlain bool) {
	switch source {
	case ".":
		return xpathStep{axis: "self", test: "node()"}, true
	case "..":
		return xpathStep{axis: "parent", test: "node()"}, true
	}
	head, _, _ := strings.Cut(source, "[")
	token := stepToken.FindStringSubmatch(head)
	if token == nil {
		return step, false
	}
	step = xpathStep{axis: cmp.Or(token[2], "child"), test: token[3]}
	isOfElements := !strings.HasSuffix(step.test, "()")
	if token[1] != "" {
		step.axis = "attribute"
		return step, isOfElements && head == source
	}
	if isOfElements {
		step.mark = prune.NewMark(step.test, "", "")
	}
	for rest := source[len(head):]; rest != ""; {
		text, after, found := cutPredicate(rest)
		predicate, isPlain := parseXPathPredicate(text)
		if !found || !isPlain {
			return step, false
		}
		if token := attributeCondition.FindStringSubmatch(text); token != nil && isOfElements && len(step.predicates) == 0 {
			step.mark = attributeMark(step.test, token)
		}
		step.predicates = append(step.predicates, predicate)
		rest = after
	}
	return step, true
}

// attributeMark takes the groups of attributeCondition.
func attributeMark(tag string, token []string) prune.Mark {
	word := token[2] + token[3] + token[5] + token[6] + token[8]
	// An element without the attribute contains the empty text too.
	if token[4] != "" && word == "" {
		return prune.NewMark(tag, "", "")
	}
	return prune.NewMark(tag, token[1]+token[4]+token[7], word)
}

// cutPredicate returns what is within the brackets that source starts with.
func cutPredicate(source string) (predicate, rest string, found bool) {
	for end := range len(source) {
		if source[0] == '[' && source[end] == ']' && balanced(source[:end+1]) {
			return strings.TrimSpace(source[1:end]), source[end+1:], true
		}
	}
	return "", "", false
}

func parseXPathPredicate(source string) (predicate xpathPredicate, isPlain bool) {
	if token := positionToken.FindStringSubmatch(source); token != nil {
		number, _ := strconv.Atoi(token[2] + token[4])
		return xpathPredicate{operator: cmp.Or(token[1], "="), number: number, isFromLast: token[3] != ""}, true
	}
	usesPosition := slices.ContainsFunc([]string{"position", "last"}, func(name string) bool {
		return strings.Contains(strings.ReplaceAll(source, " ", ""), name+"()")
	})
	if usesPosition || !conditionToken.MatchString(outline(source)) {
		return predicate, false
	}
	return xpathPredicate{condition: newXPathPool("self::node()[" + source + "]")}, true
}

// outline puts (_) in place of each string and each pair of brackets, with all that they hold.
func outline(source string) string {
	var outer strings.Builder
	next := 0
	scanOutside(source+"\x00", func(i int) {
		if i != next {
			outer.WriteString("(_)")
		}
		if i < len(source) {
			outer.WriteByte(source[i])
		}
		next = i + 1
	})
	return outer.String()
}
