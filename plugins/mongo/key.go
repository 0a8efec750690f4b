package mongo

import (
	"regexp"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// maxPatternText is the longest text that is sure to fit in a regular expression of the server's.
const maxPatternText = 4000

// exactly returns a filter for documents that have just these values. Equality alone would also
// match an array that holds the value, and other spellings under the collection's collation.
func (c *collection) exactly(columns []sink.Column) bson.D {
	filter := document(columns)
	for i, field := range filter {
		condition := bson.D{{Key: "$eq", Value: field.Value}}
		if _, isArray := field.Value.(bson.A); !isArray && field.Key != sink.ID {
			condition = append(condition, bson.E{Key: "$not", Value: bson.M{"$type": "array"}})
		}
		if text, isText := field.Value.(string); isText && c.mayBeCollated && len(text) <= maxPatternText {
			// A regular expression ignores the collation.
			pattern := `\A` + strings.ReplaceAll(regexp.QuoteMeta(text), "\x00", `\x00`) + `\z`
			condition = append(condition, bson.E{Key: "$regex", Value: pattern})
		}
		filter[i].Value = condition
	}
	return filter
}

// hashKey returns the sink.Row.KeyHash of a key's values.
func hashKey(values []bson.RawValue) uint64 {
	spellings := make([]string, len(values))
	for i, value := range values {
		spellings[i] = spell(value)
	}
	return sink.HashKey(spellings)
}

// spell returns the same text for values that are equal, such as numbers of different types.
func spell(value bson.RawValue) string {
	var digits string
	switch value.Type {
	case bson.TypeInt32, bson.TypeInt64:
		digits = strconv.FormatInt(value.AsInt64(), 10)
	case bson.TypeDouble:
		digits = strconv.FormatFloat(value.Double(), 'g', -1, 64)
	case bson.TypeDecimal128:
		digits = value.Decimal128().String()
	}
	if number, isNumber := sink.ParseNumber(digits); isNumber {
		return number.String()
	}
	return value.Type.String() + " " + string(value.Value)
}
