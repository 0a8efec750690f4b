package spider

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
	"github.com/tidwall/gjson"
)

// A script is the data in a text that is JSON or JavaScript.
type script struct {
	// literals holds the outermost objects and arrays, each as valid JSON.
	literals []string
	// err says why the text could not be parsed.
	err error
}

// script reads a text once for the page, however many paths are applied to it.
func (r *Response) script(text string) script {
	if r == nil {
		return script{}
	}
	read, known := r.scripts[text]
	if known {
		return read
	}
	if r.scripts == nil {
		r.scripts = map[string]script{}
	}
	read = readScript(text)
	r.scripts[text] = read
	return read
}

func readScript(text string) script {
	if !strings.ContainsAny(text, "{[") && !strings.Contains(text, "JSON.parse") {
		return script{}
	}
	if opensLiteral(text) && json.Valid([]byte(text)) {
		return script{literals: []string{text}}
	}
	literals, err := findLiterals(unwrap(text))
	if err != nil {
		return script{err: fmt.Errorf("the text is neither JSON nor JavaScript: %w", err)}
	}
	// An empty literal beside others is a placeholder, as in `list = list || []`.
	isEmpty := func(literal string) bool { return literal == "{}" || literal == "[]" }
	if filled := slices.DeleteFunc(slices.Clone(literals), isEmpty); len(filled) > 0 {
		literals = filled
	}
	return script{literals: literals}
}

func opensLiteral(text string) bool {
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

var errExpression = errors.New("the value is a JavaScript expression, which is known only once the script runs")

// get returns the JSON at a path, or "" if there is none. It is an error if the
// script does not settle what the value is.
func (s script) get(path string) (string, error) {
	var values []string
	for _, literal := range s.literals {
		found := gjson.Get(literal, path)
		value := strings.TrimSpace(found.Raw)
		if value == expression || (!found.Exists() && leadsIntoExpression(literal, path)) {
			return "", errExpression
		}
		if found.Type != gjson.Null {
			values = append(values, value)
		}
	}
	if len(values) == 0 {
		return "", nil
	}
	// A path such as #.name gives an empty list for an array in which it finds nothing.
	if strings.Contains(path, "#") {
		values = slices.DeleteFunc(values, func(value string) bool { return value == "[]" })
		if len(values) == 0 {
			return "[]", nil
		}
	}
	for _, other := range values[1:] {
		if gjson.Get(other, "@ugly").Raw != gjson.Get(values[0], "@ugly").Raw {
			return "", fmt.Errorf("the path has different values in several literals, such as %.40s and %.40s; re can cut out one literal",
				withoutExpressions(values[0]), withoutExpressions(other))
		}
	}
	return withoutExpressions(values[0]), nil
}

func withoutExpressions(value string) string { return strings.ReplaceAll(value, expression, "null") }

// leadsIntoExpression reports whether a path meets an expression before its end.
func leadsIntoExpression(literal, path string) (meets bool) {
	if !strings.Contains(literal, expression) {
		return false
	}
	scanOutside(path, func(i int) {
		if path[i] == '.' && gjson.Get(literal, path[:i]).Raw == expression {
			meets = true
		}
	})
	return meets
}

var (
	// opener matches the comments and CDATA markers that may stand before a script's content.
	opener = regexp.MustCompile(`(?s)^(?:\s|\x{FEFF}|<!--.*?-->|<!--|(?://\s*)?<!\[CDATA\[|/\*.*?\*/|//[^\n]*)*`)
	// closer matches one marker or comment after the content.
	closer = regexp.MustCompile(`(?s)(?:<!--[^{\[]*-->|(?://[ \t]*)?(?:-->|\]\]>))$`)
)

// unwrap removes the HTML comments and CDATA markers around a script's content.
func unwrap(text string) string {
	const longestCloser = 512
	text = strings.TrimSpace(text)
	content := text[len(opener.FindString(text)):]
	if content == "" && strings.HasPrefix(text, "<!--") {
		// The comment does not precede the content, but encloses it.
		content = strings.TrimPrefix(text, "<!--")
		content = content[len(opener.FindString(content)):]
	}
	for {
		end := closer.FindString(content[max(0, len(content)-longestCloser):])
		if end == "" {
			return content
		}
		content = strings.TrimSpace(strings.TrimSuffix(content, end))
	}
}

// findLiterals reads any number of bare values in a row, and then a program. The
// values are taken first because JavaScript would read a leading { as a block.
func findLiterals(text string) ([]string, error) {
	var literals []string
	endsStatement := false
	for opensLiteral(text) {
		end, isClosed := literalEnd(text)
		found, err := parseLiterals("(" + text[:end] + "\n)")
		if err != nil && !isClosed {
			return nil, errors.New("a bracket or a string is never closed, as if it were cut off")
		}
		if err != nil {
			return nil, err
		}
		literals = append(literals, found...)
		rest := strings.TrimSpace(text[end:])
		endsStatement = strings.HasPrefix(rest, ";")
		rest = strings.TrimLeft(rest, ",; \t\r\n")
		text = rest[len(opener.FindString(rest)):]
	}
	if strings.Trim(text, "}],; \t\r\n") == "" {
		return literals, nil
	}
	found, err := parseLiterals(text)
	// A regular expression often cuts out a value with a piece of what follows it.
	endsElement := len(literals) > 0 && strings.HasPrefix(text, "</")
	if err != nil && !endsStatement && !endsElement {
		return nil, err
	}
	return append(literals, found...), nil
}

// lexeme matches a string, a comment or a bracket. Unlike JavaScript's lexer, it
// lets a string run over several lines.
var lexeme = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`(?:[^`\\\\]|\\\\.)*`" + `|//[^\n]*|/\*.*?\*/|[\[\]{}]`)

// literalEnd returns where the bracket that opens the text is closed, or else the text's length.
func literalEnd(text string) (end int, isClosed bool) {
	depth := 0
	for {
		at := lexeme.FindStringIndex(text[end:])
		if at == nil {
			return len(text), false
		}
		switch text[end+at[0]] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		end += at[1]
		if depth == 0 {
			return end, true
		}
	}
}

// lineBreakEscaper leaves alone a line break that is already escaped.
var lineBreakEscaper = strings.NewReplacer(`\\`, `\\`, "\\\r\n", "\\\r\n", "\\\n", "\\\n", "\n", `\n`, "\r", `\r`, "\x00", `\x00`)

func escapeLineBreaks(source string) string {
	return lexeme.ReplaceAllStringFunc(source, func(token string) string {
		if token[0] != '"' && token[0] != '\'' {
			return token
		}
		return lineBreakEscaper.Replace(token)
	})
}

// parseLiterals returns the outermost objects and arrays of a program.
func parseLiterals(source string) ([]string, error) {
	program, err := parseProgram(source)
	if err != nil {
		program, err = parseProgram(escapeLineBreaks(source))
	}
	if err != nil {
		return nil, err
	}
	var finder literalFinder
	js.Walk(&finder, program)
	return finder.literals, nil
}

func parseProgram(source string) (*js.AST, error) {
	program, err := js.Parse(parse.NewInputString(source), js.Options{Inline: true})
	if syntax, ok := errors.AsType[*parse.Error](err); ok {
		// The whole error quotes the source over several lines.
		return nil, errors.New(syntax.Message)
	}
	return program, err
}

// jsonAt returns the JSON at a path into the node, or "". Where the path may have
// a value that cannot be told, it leaves the reason for Selector.Doubt.
func (n Node) jsonAt(path string) string {
	if n.page == nil {
		return ""
	}
	data := n.data()
	value, err := data.get(path)
	if err != nil {
		n.page.doubt = err
	} else if n.page.doubt == nil {
		n.page.doubt = data.err
	}
	return value
}

// data returns the JSON that the node is or holds.
func (n Node) data() script {
	if n.kind == pageNode {
		return n.page.data()
	}
	quotesJSON := n.kind == jsonNode && strings.HasPrefix(n.value, `"`) && opensLiteral(n.source())
	if n.kind == jsonNode && !quotesJSON {
		return script{literals: []string{n.value}}
	}
	return n.page.script(n.source())
}

// source returns the node's text with the white space inside it kept.
func (n Node) source() string {
	if n.element != nil {
		return strings.TrimSpace(stringValue(n.element))
	}
	return strings.TrimSpace(n.Text())
}

// data returns the JSON that the body is or holds, and fails the page if there is none.
func (r *Response) data() script {
	if r.IsJSON() {
		return script{literals: []string{r.json}}
	}
	if r.Root().HoldsLiteral() {
		return r.script(r.Root().source())
	}
	const shownBytes = 60
	words := strings.Fields(string(r.text[:min(len(r.text), shownBytes)]))
	start := strings.ToValidUTF8(strings.Join(words, " "), "")
	r.fail(fmt.Errorf("the page is not JSON: it starts with %q", start))
	return script{}
}
