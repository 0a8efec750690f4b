package mongo

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// exactDigits is how many digits a double keeps.
const exactDigits = 15

func document(columns []sink.Column) bson.D {
	fields := make(bson.D, len(columns))
	for i, column := range columns {
		fields[i] = bson.E{Key: column.Name, Value: column.Value}
		if value, isJSON := column.Value.(gjson.Result); isJSON {
			fields[i].Value = toBSON(value)
		}
	}
	return fields
}

// toBSON converts a JSON value. It does not read Extended JSON, in which a site's "$oid" would stop being text.
func toBSON(value gjson.Result) any {
	switch {
	case value.IsObject():
		object := bson.D{}
		value.ForEach(func(name, member gjson.Result) bool {
			key := strings.ReplaceAll(name.Str, "\x00", "") // A BSON name cannot hold a NUL.
			object = append(object, bson.E{Key: key, Value: toBSON(member)})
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
	fitsDouble := len(significant) <= exactDigits+len(".")
	if fitsDouble && strings.Contains(number.Raw, ".") {
		return number.Num
	}
	if exact, err := bson.ParseDecimal128(number.Raw); err == nil {
		return exact
	}
	return number.Raw
}
