package mongo

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// exactDigits is how many digits a double keeps.
const exactDigits = 15

// MongoDB's limits on a document, less what an update wraps around it.
const (
	maxDocumentBytes = 16<<20 - 16<<10
	maxDepth         = 170
)

func document(columns []sink.Column) bson.D {
	fields := make(bson.D, len(columns))
	for i, column := range columns {
		fields[i] = bson.E{Key: storedName(column.Name), Value: column.Value}
		if value, isJSON := column.Value.(gjson.Result); isJSON {
			fields[i].Value = toBSON(value)
		}
	}
	return fields
}

// storedName spells NUL, which a BSON name cannot hold, with the Unicode symbol for it.
func storedName(name string) string { return strings.ReplaceAll(name, "\x00", "␀") }

// encode returns a document as BSON, or an error if the server would refuse the whole request for it.
func encode(fields bson.D) (bson.Raw, error) {
	if depth(fields) > maxDepth {
		return nil, fmt.Errorf("it is nested more than %d levels deep, which MongoDB cannot store", maxDepth)
	}
	encoded, err := bson.Marshal(fields)
	if len(encoded) > maxDocumentBytes {
		return nil, errors.New("it is larger than MongoDB's 16 MiB")
	}
	return encoded, err
}

func depth(value any) int {
	deepest := 0
	switch value := value.(type) {
	case bson.D:
		for _, field := range value {
			deepest = max(deepest, depth(field.Value))
		}
	case bson.A:
		for _, element := range value {
			deepest = max(deepest, depth(element))
		}
	default:
		return 0
	}
	return deepest + 1
}

// toBSON converts a JSON value. It does not read Extended JSON, in which a site's "$oid" would stop being text.
func toBSON(value gjson.Result) any {
	switch {
	case value.IsObject():
		object := bson.D{}
		value.ForEach(func(name, member gjson.Result) bool {
			object = append(object, bson.E{Key: storedName(name.Str), Value: toBSON(member)})
			return true
		})
		return object
	case value.IsArray():
		list := bson.A{}
		for _, element := range value.Array() {
			list = append(list, toBSON(element))
		}
		return list
	case value.Type == gjson.Number:
		return numberToBSON(value)
	default:
		return value.Value()
	}
}

// numberToBSON picks the first type that loses no digit: int64, double, decimal or text.
func numberToBSON(number gjson.Result) any {
	if whole, err := strconv.ParseInt(number.Raw, 10, 64); err == nil {
		return whole
	}
	significant := strings.Trim(number.Raw, "-0.")
	if len(significant) <= exactDigits+len(".") && strings.Contains(number.Raw, ".") {
		parsed, isNumber := sink.ParseNumber(number.Raw)
		if double, exact := parsed.Float(); isNumber && exact {
			return double
		}
	}
	if exact, err := bson.ParseDecimal128(number.Raw); err == nil {
		return exact
	}
	return number.Raw
}
