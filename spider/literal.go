package spider

import (
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/tdewolff/parse/v2/js"
)

// expression stands in the JSON of a literal for a value that only running the
// script could give. It is spelled with Unicode noncharacters, which text does not hold.
const expression = "\"\uFDD0expression\uFDD1\""

// A literalFinder collects the outermost objects and arrays of a program as JSON.
type literalFinder struct{ literals []string }

// Enter implements js.IVisitor.
func (f *literalFinder) Enter(node js.INode) js.IVisitor {
	switch node.(type) {
	case *js.ObjectExpr, *js.ArrayExpr, *js.CallExpr:
		if value := toJSON(node); opensLiteral(value) {
			f.literals = append(f.literals, value)
			return nil
		}
	}
	return f
}

// Exit implements js.IVisitor.
func (f *literalFinder) Exit(js.INode) {}

// toJSON writes a JavaScript value as JSON, with expression for each part that is not a literal.
func toJSON(node js.INode) string {
	switch node := node.(type) {
	case nil:
		return "null" // This is a hole in an array.
	case *js.ObjectExpr:
		return objectJSON(node)
	case *js.ArrayExpr:
		return arrayJSON(node)
	case *js.GroupExpr:
		return toJSON(node.X)
	case *js.LiteralExpr:
		return scalarJSON(string(node.Data))
	case *js.UnaryExpr:
		return unaryJSON(node)
	case *js.CallExpr:
		return parsedJSON(node)
	case *js.TemplateExpr:
		if node.Tag == nil && len(node.List) == 0 {
			return scalarJSON(string(node.Tail))
		}
	case *js.Var:
		if string(node.Name()) == "undefined" {
			return "null"
		}
	}
	return expression
}

// objectJSON lets the last of two equal keys win, as JavaScript does.
func objectJSON(object *js.ObjectExpr) string {
	var keys []string
	values := map[string]string{}
	lastUnknown := 0 // the position of the last spread or computed key, which may override any before it
	positions := map[string]int{}
	for i, property := range object.List {
		key := keyJSON(property)
		if key == expression {
			lastUnknown = i
			continue
		}
		if _, seen := values[key]; !seen {
			keys = append(keys, key)
		}
		values[key] = toJSON(property.Value)
		positions[key] = i
	}
	members := make([]string, len(keys))
	for i, key := range keys {
		if positions[key] < lastUnknown {
			values[key] = expression
		}
		members[i] = key + ":" + values[key]
	}
	return "{" + strings.Join(members, ",") + "}"
}

// keyJSON returns a property's key as a JSON string. A spread or a computed key gives expression.
func keyJSON(property js.Property) string {
	name := property.Name
	if method, ok := property.Value.(*js.MethodDecl); ok {
		name = &method.Name.PropertyName
	}
	if name == nil || name.IsComputed() {
		return expression
	}
	if name.Literal.TokenType == js.StringToken {
		return scalarJSON(string(name.Literal.Data))
	}
	return scalarJSON(`"` + string(name.Literal.Data) + `"`)
}

func arrayJSON(array *js.ArrayExpr) string {
	elements := make([]string, len(array.List))
	for i, element := range array.List {
		if element.Spread {
			return expression
		}
		elements[i] = toJSON(element.Value)
	}
	return "[" + strings.Join(elements, ",") + "]"
}

// unaryJSON reads signed numbers, and what minifiers write for true, false and undefined.
func unaryJSON(unary *js.UnaryExpr) string {
	operand := toJSON(unary.X)
	isNumber := operand[0] >= '0' && operand[0] <= '9'
	switch {
	case unary.Op == js.VoidToken:
		return "null"
	case unary.Op == js.NotToken && (operand == "0" || operand == "1"):
		return strconv.FormatBool(operand == "0")
	case unary.Op == js.NegToken && isNumber:
		return "-" + operand
	case unary.Op == js.PosToken && isNumber:
		return operand
	default:
		return expression
	}
}

// parsedJSON reads JSON.parse of a string.
func parsedJSON(call *js.CallExpr) string {
	method, isMethod := call.X.(*js.DotExpr)
	if !isMethod || len(call.Args.List) != 1 || method.Y.String() != "parse" {
		return expression
	}
	if owner, isName := method.X.(*js.Var); !isName || string(owner.Name()) != "JSON" {
		return expression
	}
	var text string
	err := json.Unmarshal([]byte(toJSON(call.Args.List[0].Value)), &text)
	if err != nil || !json.Valid([]byte(text)) {
		return expression
	}
	return strings.TrimSpace(text)
}

// scalarJSON reads the token of a string, a number, a boolean or null.
func scalarJSON(token string) string {
	if strings.IndexByte("\"'`", token[0]) < 0 {
		return numberJSON(token)
	}
	content := token[1 : len(token)-1]
	if strings.Contains(content, `\`) {
		content = stringEscape.ReplaceAllStringFunc(content, unescapeJS)
	}
	return string(appendString(nil, content))
}

// decimal captures a number's whole part, fraction and exponent.
var decimal = regexp.MustCompile(`^(0|[1-9]\d*)?(?:(\.\d+)|\.)?([eE][+-]?\d+)?$`)

// numberJSON keeps a decimal number's digits as they are. It passes true, false and null through.
func numberJSON(token string) string {
	if json.Valid([]byte(token)) {
		return token
	}
	digits := strings.TrimSuffix(strings.ReplaceAll(token, "_", ""), "n")
	if parts := decimal.FindStringSubmatch(digits); parts != nil {
		if parts[1] == "" {
			parts[1] = "0"
		}
		return parts[1] + parts[2] + parts[3]
	}
	// 010 is 8 to JavaScript, but was probably meant as an id or as 10.
	hasBase := len(digits) > 2 && strings.IndexByte("xXoObB", digits[1]) >= 0
	if integer, ok := new(big.Int).SetString(digits, 0); ok && hasBase {
		return integer.String()
	}
	return expression
}

// stringEscape matches one escape of a JavaScript string. A surrogate pair counts as one.
var stringEscape = regexp.MustCompile(`(?s)\\(?:u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}|u[[:xdigit:]]{4}|u\{[[:xdigit:]]+\}|` +
	`x[[:xdigit:]]{2}|[0-3][0-7]{0,2}|[4-7][0-7]?|\r\n|.)`)

func unescapeJS(escape string) string {
	body := escape[1:]
	switch {
	case strings.ContainsAny(body, "\r\n\u2028\u2029"):
		return "" // The string goes on in the next line.
	case body[0] >= '0' && body[0] <= '7':
		return codePoint(body, 8)
	case len(body) > 1 && (body[0] == 'x' || strings.HasPrefix(body, "u{")):
		return codePoint(strings.Trim(body[1:], "{}"), 16)
	case body == "v":
		return "\v"
	}
	// The other escapes are JSON's, or else stand for the character itself.
	var text string
	if err := json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &text); err != nil {
		return body
	}
	return text
}

// codePoint returns the character with a number, or U+FFFD if there is none.
func codePoint(digits string, base int) string {
	number, _ := strconv.ParseInt(digits, base, 32) // An overflow gives a number that is no character.
	return string(rune(number))
}
