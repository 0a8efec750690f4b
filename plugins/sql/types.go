package sql

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/plugins/internal/sink"
	"github.com/recrawl/recrawl/spider"
)

// A family is a group of SQL types that treat values alike.
type family int

const (
	// otherFamily has the types, such as JSON, whose reading of a value is taken on trust.
	otherFamily family = iota
	textFamily
	integerFamily
	decimalFamily
	floatFamily
	booleanFamily
	timeFamily
	uuidFamily
	// affinityFamily is SQLite's for numbers. It takes any text, but turns what looks like a number into one.
	affinityFamily
	// untypedFamily is SQLite's for a column that stores each value as it comes.
	untypedFamily
)

// unlimited is the size of a type that has no limit worth checking.
const unlimited = math.MaxInt32

// A columnType says what a column can store.
type columnType struct {
	family family
	// sqlName is the type as the server names it, in lower case.
	sqlName string
	// size is how many characters it holds, or digits before the point. Scale is how many after it.
	size, scale int
	// uncertain says that it may change even a value within its size.
	uncertain bool
	// padded says that spaces at the end of a text mean nothing in it.
	padded bool
}

// typePattern captures the first word of a type, and the numbers in its brackets.
var typePattern = regexp.MustCompile(`^(character varying|\w*)(?:\((\d+)(?:, ?(\d+))?\))?`)

// integerDigits is how many digits an integer type holds whatever they are.
var integerDigits = map[string]int{"tinyint": 2, "smallint": 4, "mediumint": 6, "int": 9, "integer": 9, "bigint": 18}

func parseType(dialect sqldb.Dialect, name string) columnType {
	name = strings.ToLower(name)
	if dialect == sqldb.SQLite {
		return columnType{family: sqliteFamily(name), sqlName: name, size: unlimited}
	}
	parts := typePattern.FindStringSubmatch(name)
	word := parts[1]
	t := columnType{sqlName: name, size: unlimited}
	if size, err := strconv.Atoi(parts[2]); err == nil {
		t.size = size
	}
	t.scale, _ = strconv.Atoi(parts[3])
	switch {
	case strings.HasSuffix(name, "[]") || strings.Contains(name, "zerofill"):
	case name == "boolean" || name == "tinyint(1)":
		t.family = booleanFamily
	case integerDigits[word] > 0:
		t.family = integerFamily
		t.size = integerDigits[word]
		t.uncertain = strings.Contains(name, "unsigned")
	default:
		t.family = familyOfWord[word]
		t.describe(dialect, word)
	}
	return t
}

var familyOfWord = map[string]family{
	"text": textFamily, "citext": textFamily, "character varying": textFamily, "character": textFamily, "name": textFamily,
	"varchar": textFamily, "char": textFamily, "tinytext": textFamily, "mediumtext": textFamily, "longtext": textFamily,
	"varbinary": textFamily, "tinyblob": textFamily, "blob": textFamily, "mediumblob": textFamily, "enum": textFamily,
	"numeric": decimalFamily, "decimal": decimalFamily,
	"real": floatFamily, "double": floatFamily, "float": floatFamily,
	"date": timeFamily, "datetime": timeFamily, "timestamp": timeFamily,
	"uuid": uuidFamily,
}

// describe fills in the details of a decimal or a text type.
func (t *columnType) describe(dialect sqldb.Dialect, word string) {
	switch {
	case t.family == decimalFamily && t.size == unlimited:
		// These are the limits of PostgreSQL's NUMERIC.
		t.size = 131072
		t.scale = 16383
	case t.family == decimalFamily:
		t.size -= t.scale
		t.uncertain = strings.Contains(t.sqlName, "unsigned")
	case t.family == textFamily && dialect == sqldb.MySQL:
		t.padded = word == "char"
		countsCharacters := word == "longtext" || word == "varchar" || word == "char"
		t.uncertain = !countsCharacters || !strings.Contains(t.sqlName, "utf8mb4")
	case t.family == textFamily:
		t.padded = word == "character"
		t.uncertain = word == "name"
	}
}

// sqliteFamily follows SQLite's rules for a column's affinity.
func sqliteFamily(name string) family {
	switch {
	case strings.Contains(name, "int"):
		return affinityFamily
	case strings.Contains(name, "char") || strings.Contains(name, "clob") || strings.Contains(name, "text"):
		return textFamily
	case name == "" || strings.Contains(name, "blob"):
		return untypedFamily
	default:
		return affinityFamily
	}
}

// A fit says whether a type stores a value exactly.
type fit int

const (
	fits fit = iota
	// mayFit means that only reading the value back can tell.
	mayFit
	doesNotFit
)

// floatDigits is how many digits a double keeps.
const floatDigits = 15

// fit judges a value that is not null.
func (t *columnType) fit(value gjson.Result) fit {
	switch t.family {
	case textFamily:
		return t.fitText(spider.TextOf(value))
	case integerFamily, decimalFamily:
		return t.fitNumber(value)
	case affinityFamily:
		isShortNumber := value.Type == gjson.Number && len(value.Raw) <= floatDigits && !strings.ContainsAny(value.Raw, "eE")
		if value.IsBool() || isShortNumber {
			return fits
		}
		return mayFit
	case booleanFamily:
		if value.IsBool() {
			return fits
		}
		return mayFit
	case floatFamily, timeFamily:
		return mayFit
	default:
		return fits
	}
}

func (t *columnType) fitText(text string) fit {
	if t.padded {
		text = strings.TrimRight(text, " ")
	}
	switch {
	case len(text) > t.size && utf8.RuneCountInString(text) > t.size:
		return doesNotFit
	case t.uncertain:
		return mayFit
	default:
		return fits
	}
}

func (t *columnType) fitNumber(value gjson.Result) fit {
	number, isNumber := sink.ParseNumber(spider.TextOf(value))
	switch {
	case value.IsBool():
		return mayFit
	case !isNumber || number.Scale() > t.scale:
		return doesNotFit
	case t.uncertain:
		return mayFit
	case number.WholeDigits() <= t.size:
		return fits
	case t.family == decimalFamily:
		return doesNotFit
	case !strings.HasPrefix(t.sqlName, "bigint"):
		return mayFit
	}
	if _, err := strconv.ParseInt(number.String(), 10, 64); err != nil {
		return doesNotFit
	}
	return fits
}

func (t *columnType) isNumber() bool { return t.family == integerFamily || t.family == decimalFamily }

// suits reports whether a column of recrawl's with this type keeps a value, and its kind too.
func (t *columnType) suits(value gjson.Result) bool {
	switch {
	case t.family == booleanFamily:
		return value.IsBool()
	case t.isNumber():
		return value.Type == gjson.Number && t.fit(value) == fits
	default:
		return true
	}
}
