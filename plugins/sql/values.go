package sql

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/plugins/internal/sink"
	"github.com/recrawl/recrawl/spider"
)

// argument returns what to bind for the value of a sink.Column. A value that was read from the table stays as it is.
func (t *table) argument(c *column, value any) any {
	switch value := value.(type) {
	case time.Time:
		return t.timeArgument(c, value)
	case gjson.Result:
		return t.jsonArgument(c, value)
	default:
		return value
	}
}

// timeArgument gives a column of recrawl's the time in the configured zone, as the report has it.
func (t *table) timeArgument(c *column, at time.Time) any {
	switch {
	case t.db.Dialect == sqldb.SQLite && c.ours:
		return at.In(t.zone).Format(time.RFC3339)
	case t.db.Dialect == sqldb.SQLite:
		return at.UTC().Format(time.RFC3339)
	case c.ours && t.db.Dialect == sqldb.PostgreSQL:
		return at.In(t.zone)
	case c.ours && strings.HasPrefix(c.sqlName, "date"):
		return at.In(t.zone).Format("2006-01-02 15:04:05.000")
	default:
		return at
	}
}

func (t *table) jsonArgument(c *column, value gjson.Result) any {
	text := spider.TextOf(value)
	switch {
	case value.Type == gjson.Null:
		return nil
	case value.IsBool():
		return t.booleanArgument(c, value.Bool())
	case c.family == textFamily:
		return text
	case c.family == integerFamily:
		// A server would refuse 7.0 or 1e3 as an integer.
		if number, isNumber := sink.ParseNumber(text); isNumber {
			return number.String()
		}
		return text
	case value.Type != gjson.Number || t.db.Dialect == sqldb.PostgreSQL:
		return text
	}
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return whole
	}
	if t.db.Dialect == sqldb.SQLite && strings.ContainsAny(text, ".eE") {
		number, isNumber := sink.ParseNumber(text)
		if float, exact := number.Float(); isNumber && exact {
			return float
		}
	}
	return text
}

func (t *table) booleanArgument(c *column, value bool) any {
	isLongText := c.family == textFamily && c.size == unlimited && !c.uncertain
	switch {
	case isLongText || t.db.Dialect == sqldb.PostgreSQL && !c.isNumber():
		return strconv.FormatBool(value)
	case value:
		return int64(1)
	default:
		return int64(0)
	}
}

// read returns an expression that gives a column's value with all of its digits, whatever the driver makes of its type.
func (t *table) read(c *column) string {
	// On SQLite, the plus sign hides the column's declared type from the driver.
	return fmt.Sprintf([...]string{"%s::text", "CAST(%s AS CHAR)", "+%s"}[t.db.Dialect], c.quoted)
}

// bytesOf returns an expression that compares byte for byte, whatever the column's collation.
func (t *table) bytesOf(expression string) string {
	formats := [...]string{`%s::text COLLATE "C"`, "CAST(CONVERT(%s USING utf8mb4) AS BINARY)", "%s COLLATE BINARY"}
	return fmt.Sprintf(formats[t.db.Dialect], expression)
}

func textOf(value any) string {
	if text, isText := value.(string); isText {
		return text
	}
	return fmt.Sprint(value)
}

var uuidPunctuation = strings.NewReplacer("-", "", "{", "", "}", "")

// spell returns one spelling for all arguments and stored values that mean the same in the column.
func (c *column) spell(value any) string {
	text := textOf(value)
	_, isText := value.(string)
	switch {
	case value == nil:
		return "\x00null"
	case c.padded:
		return strings.TrimRight(text, " ")
	case c.family == textFamily:
		return text
	case c.family == uuidFamily:
		return strings.ToLower(uuidPunctuation.Replace(text))
	case c.family == untypedFamily && isText:
		return strconv.Quote(text)
	}
	if number, isNumber := sink.ParseNumber(text); isNumber {
		return number.String()
	}
	return text
}

// isRespelt reports whether only the server knows how it will spell a value of the column.
func (c *column) isRespelt() bool {
	return c.family == otherFamily || c.family == timeFamily || c.family == booleanFamily
}

// isSame reports whether the stored value is the one that was written.
func (c *column) isSame(written, stored any) bool {
	switch {
	case c.spell(written) == c.spell(stored):
		return true
	case written == nil || stored == nil:
		return false
	case c.family == timeFamily:
		return isSameTime(textOf(written), textOf(stored))
	default:
		// PostgreSQL reads "yes" and the like as booleans, and refuses what it does not understand.
		return c.family == otherFamily || c.sqlName == "boolean" && c.family == booleanFamily
	}
}

var timeLayouts = []string{
	time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07",
}

func parseTime(text string) (parsed time.Time, ok bool) {
	text = strings.Replace(text, "T", " ", 1)
	for _, layout := range timeLayouts {
		if parsed, err := time.Parse(layout, text); err == nil {
			return parsed, true
		}
	}
	return time.Time{}, false
}

// isSameTime reports whether no part of a time was cut off. The server may have moved it to another zone.
func isSameTime(written, stored string) bool {
	before, understood := parseTime(written)
	after, valid := parseTime(stored)
	switch {
	case !understood || !valid:
		// MySQL stores zeros for what it cannot read.
		return !strings.HasPrefix(stored, "0000")
	case len(stored) == len(time.DateOnly):
		return before.Format(time.DateTime) == after.Format(time.DateTime) && before.Nanosecond() == 0
	default:
		const zoneStep = 15 * time.Minute
		return after.Sub(before)%zoneStep == 0
	}
}
