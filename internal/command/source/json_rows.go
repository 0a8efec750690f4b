package source

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/spider"
)

const (
	// sampledJSONRows is how many rows decide whether a column holds ids.
	sampledJSONRows = 50
	// minFloatID is too large for a version such as 2.0 or 120.0.
	minFloatID = 1000
	// maxExactFloat is where a float starts to lose the last digit of an id.
	maxExactFloat = 1 << 53
)

// jsonRows adds the rows of a JSON file, and cleans their values as
// a table's cells are cleaned. It holds the first rows back until flush.
type jsonRows struct {
	to      *sink
	sample  []jsonRow
	flushed bool
	// decimalColumns are the needed columns in which 2.0 is not the id 2.
	decimalColumns []string
}

type jsonRow struct {
	where string
	value gjson.Result
}

func (j *jsonRows) add(where string, value gjson.Result) error {
	if j.flushed {
		return j.addCleaned(jsonRow{where, value})
	}
	j.sample = append(j.sample, jsonRow{where, value})
	if len(j.sample) == sampledJSONRows {
		return j.flush()
	}
	return nil
}

// flush adds the rows that were held back. It must be called after the last row.
func (j *jsonRows) flush() error {
	if j.flushed {
		return nil
	}
	j.flushed = true
	for _, name := range j.to.needed {
		if j.holdsDecimals(name) {
			j.decimalColumns = append(j.decimalColumns, name)
		}
	}
	for _, r := range j.sample {
		if err := j.addCleaned(r); err != nil {
			return err
		}
	}
	return nil
}

// holdsDecimals reports whether a column has a fraction, or has floats and only small numbers.
func (j *jsonRows) holdsDecimals(name string) bool {
	hasFloat := false
	hasLong := false
	for _, r := range j.sample {
		value := r.value
		if value.IsObject() {
			value = j.to.fieldsOfJSON(value).Get(name)
		}
		if value.Num != math.Trunc(value.Num) {
			return true
		}
		hasFloat = hasFloat || isFloat(value)
		hasLong = hasLong || value.Num >= minFloatID
	}
	return hasFloat && !hasLong
}

func isFloat(value gjson.Result) bool {
	return value.Type == gjson.Number && strings.ContainsAny(value.Raw, ".eE")
}

func (j *jsonRows) addCleaned(r jsonRow) error {
	if !r.value.IsObject() {
		return j.addBareValue(r)
	}
	var fields spider.Builder
	var problem error
	for name, value := range j.to.fieldsOfJSON(r.value).All() {
		cleaned, err := j.clean(name, value)
		if err != nil {
			problem = err
		}
		fields.Add(name, cleaned)
	}
	return j.to.add(row{where: r.where, fields: fields.Fields(), err: problem})
}

func (j *jsonRows) addBareValue(r jsonRow) error {
	value := r.value
	var err error
	switch {
	case value.Type != gjson.String && value.Type != gjson.Number:
		err = errors.New("it is not an object, a string or a number")
	case len(j.to.needed) == 1:
		value, err = j.clean(j.to.needed[0], value)
	}
	if err != nil {
		return j.to.add(row{where: r.where, url: value.Raw, err: err})
	}
	return j.to.addValue(r.where, value)
}

// clean trims a string, and writes a needed id such as 1001.0 as a whole number.
func (j *jsonRows) clean(name string, value gjson.Result) (gjson.Result, error) {
	switch {
	case value.Str != strings.TrimSpace(value.Str):
		return gjson.ParseBytes(spider.AppendJSON(nil, strings.TrimSpace(value.Str))), nil
	case !slices.Contains(j.to.needed, name):
		return value, nil
	case !isFloat(value) || value.Num != math.Trunc(value.Num) || slices.Contains(j.decimalColumns, name):
		return value, nil
	case math.Abs(value.Num) >= maxExactFloat:
		return value, fmt.Errorf("%s is %s: a float of that size has lost digits; write it as a string", name, value.Raw)
	default:
		return gjson.Parse(strconv.FormatInt(int64(value.Num), 10)), nil
	}
}
