package spider

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"

	"github.com/recrawl/recrawl/internal/base/prune"
)

// A cssParser compiles a selector to a matcher. It reads the structure, names and
// attributes itself, since cascadia matches those otherwise than a browser, and
// leaves to cascadia the pseudo-classes on which the two agree.
type cssParser struct {
	rest string
	// mark is that of the last compound or complex selector that was read.
	mark prune.Mark
}

const (
	cssEscape = `\\(?:[[:xdigit:]]{1,6}\s?|.)`
	cssName   = `(?:[\w-]|[^\x00-\x7f]|` + cssEscape + `)+`
	cssString = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`
)

var (
	escapeToken     = regexp.MustCompile(cssEscape)
	spaceToken      = regexp.MustCompile(`(?s)^(?:\s|/\*.*?\*/)+`)
	combinatorToken = regexp.MustCompile(`^[>+~]`)
	typeToken       = regexp.MustCompile(`^(?:\*\|)?(\*|` + cssName + `)`)
	classOrIDToken  = regexp.MustCompile(`^([.#])(` + cssName + `)`)
	pseudoToken     = regexp.MustCompile(`^:(` + cssName + `)(\(?)`)
	languageToken   = regexp.MustCompile(`^\s*(` + cssName + `|` + cssString + `)\s*\)`)
	// attributeToken captures the namespace wildcard, the name, the operator, the value and the flag.
	attributeToken = regexp.MustCompile(`^\[\s*(\*\|)?(` + cssName + `)\s*` +
		`(?:([~|^$*]?=)\s*(` + cssName + `|` + cssString + `)\s*([iIsS])?\s*)?\]`)
)

// parseCSS compiles a selector list. The mark is that of its last selector.
func parseCSS(source string) (matcher, prune.Mark, error) {
	p := cssParser{rest: source}
	match, err := p.list(false)
	if err == nil && p.rest != "" {
		err = fmt.Errorf("unexpected %q", p.rest)
	}
	return match, p.mark, err
}

// take consumes a token and returns its groups, or returns nil.
func (p *cssParser) take(token *regexp.Regexp) []string {
	groups := token.FindStringSubmatch(p.rest)
	if groups != nil {
		p.rest = p.rest[len(groups[0]):]
	}
	return groups
}

func (p *cssParser) startsWithAny(characters string) bool {
	return p.rest != "" && strings.IndexByte(characters, p.rest[0]) >= 0
}

// list reads selectors between commas. Relative ones are the arguments of :has.
func (p *cssParser) list(relative bool) (matcher, error) {
	var alternatives []matcher
	for {
		match, err := p.complex(relative)
		if err != nil {
			return nil, err
		}
		alternatives = append(alternatives, match)
		if !p.startsWithAny(",") {
			return anyOf(alternatives), nil
		}
		p.rest = p.rest[1:]
	}
}

// complex reads compound selectors and the combinators between them.
func (p *cssParser) complex(relative bool) (matcher, error) {
	p.take(spaceToken)
	first := p.combinator()
	if first != " " && !relative {
		return nil, fmt.Errorf("nothing comes before %q; :scope stands for the element that the selector starts at", first)
	}
	match, err := p.compound()
	if err != nil {
		return nil, err
	}
	if relative {
		match = combine(isAnchor, first, match)
	}
	var ofAncestors prune.Mark
	for {
		space := p.take(spaceToken)
		if p.rest == "" || p.startsWithAny(",)") {
			break
		}
		if space == nil && !p.startsWithAny(">+~") {
			return nil, fmt.Errorf("unexpected %q", p.rest)
		}
		combinator := p.combinator()
		if combinator == " " || combinator == ">" {
			ofAncestors = narrowerMark(ofAncestors, p.mark)
		}
		right, err := p.compound()
		if err != nil {
			return nil, err
		}
		match = combine(match, combinator, right)
	}
	p.mark = narrowerMark(ofAncestors, p.mark)
	if relative {
		return has(first, match), nil
	}
	return match, nil
}

// combinator reads >, + or ~. Without one it returns a space, which means a descendant.
func (p *cssParser) combinator() string {
	token := p.take(combinatorToken)
	if token == nil {
		return " "
	}
	p.take(spaceToken)
	return token[0]
}

// compound reads simple selectors that follow each other without a space.
func (p *cssParser) compound() (matcher, error) {
	var conditions []matcher
	var mark prune.Mark
	if tag := p.take(typeToken); tag != nil {
		conditions = append(conditions, hasTag(unescapeCSS(tag[1])))
		mark = prune.NewMark(unescapeCSS(tag[1]), "", "")
	}
	for p.startsWithAny(".#[:") {
		if mark.Word == "" {
			mark = p.withAttribute(mark)
		}
		condition, err := p.simple()
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, condition)
	}
	if len(conditions) == 0 {
		return nil, fmt.Errorf("expected a selector at %q", p.rest)
	}
	p.mark = mark
	return allOf(conditions), nil
}

// withAttribute narrows a mark by the class, id or attribute that comes next, if one does.
func (p *cssParser) withAttribute(mark prune.Mark) prune.Mark {
	if token := classOrIDToken.FindStringSubmatch(p.rest); token != nil {
		return prune.NewMark(mark.Tag, map[string]string{".": "class", "#": "id"}[token[1]], unescapeCSS(token[2]))
	}
	if token := attributeToken.FindStringSubmatch(p.rest); token != nil {
		return prune.NewMark(mark.Tag, unescapeCSS(token[2]), unescapeCSS(token[4]))
	}
	return mark
}

func (p *cssParser) simple() (matcher, error) {
	if token := p.take(classOrIDToken); token != nil {
		return hasClassOrID(token[1], unescapeCSS(token[2])), nil
	}
	if token := p.take(attributeToken); token != nil {
		test := attributeTest{
			anyNamespace: token[1] != "", name: lowerASCII(unescapeCSS(token[2])),
			operator: token[3], value: unescapeCSS(token[4]), flag: lowerASCII(token[5]),
		}
		return test.matcher(), nil
	}
	if p.startsWithAny("[") {
		return p.delegate("]")
	}
	return p.pseudoClass()
}

func (p *cssParser) pseudoClass() (matcher, error) {
	if match := p.nth(); match != nil {
		return match, nil
	}
	start := p.rest
	token := p.take(pseudoToken)
	if token == nil {
		return nil, fmt.Errorf("unexpected %q", p.rest)
	}
	name := lowerASCII(token[1]) + token[2]
	if match, known := pseudoClasses[name]; known {
		return match, nil
	}
	if definition, known := pseudoClassDefinitions[name]; known {
		match, _, err := parseCSS(definition)
		return inWholePage(match), err
	}
	switch name {
	case "is(", "where(":
		return p.arguments(false)
	case "has(":
		return p.arguments(true)
	case "not(":
		match, err := p.arguments(false)
		return not(inWholePage(match)), err
	case "lang(":
		language := p.take(languageToken)
		if language == nil {
			return nil, errors.New(":lang takes one language, such as :lang(en)")
		}
		return hasLanguage(unescapeCSS(language[1])), nil
	}
	if token[2] == "" {
		return cascadiaMatcher(token[0])
	}
	p.rest = start
	return p.delegate(")")
}

// arguments reads a selector list and the parenthesis that closes it.
func (p *cssParser) arguments(relative bool) (matcher, error) {
	match, err := p.list(relative)
	if err != nil {
		return nil, err
	}
	if !p.startsWithAny(")") {
		return nil, errors.New("a parenthesis is not closed")
	}
	p.rest = p.rest[1:]
	return match, nil
}

// delegate gives cascadia the next simple selector. Since that may hold a regular
// expression, it ends at the first closing bracket with which cascadia accepts it.
func (p *cssParser) delegate(closing string) (matcher, error) {
	lastErr := fmt.Errorf("%q lacks its %s", p.rest, closing)
	for end := range len(p.rest) {
		if p.rest[end] != closing[0] {
			continue
		}
		match, err := cascadiaMatcher(p.rest[:end+1])
		if err == nil {
			p.rest = p.rest[end+1:]
			return match, nil
		}
		lastErr = err
	}
	return nil, lastErr
}

func cascadiaMatcher(source string) (matcher, error) {
	selector, err := cascadia.Parse(source)
	if err != nil {
		return nil, err
	}
	readsText := strings.HasPrefix(source, ":matches") || strings.HasPrefix(source, ":contains")
	return func(c matchContext, n *html.Node) bool {
		if readsText {
			c.page.needContent(n)
		} else if source[0] == ':' {
			c.page.needContent(n.Parent)
		}
		return selector.Match(n)
	}, nil
}

// unescapeCSS returns what a name or a quoted string stands for.
func unescapeCSS(token string) string {
	if strings.HasPrefix(token, `"`) || strings.HasPrefix(token, "'") {
		token = token[1 : len(token)-1]
	}
	return escapeToken.ReplaceAllStringFunc(token, func(escape string) string {
		if !strings.ContainsAny(escape[1:2], "0123456789abcdefABCDEF") {
			return escape[1:]
		}
		return codePoint(strings.TrimSpace(escape[1:]), 16)
	})
}
