package sql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// The longest names of columns.
const (
	postgreSQLNameBytes = 63
	mySQLNameRunes      = 64
)

// reservedNames are those that a server keeps for its own columns, by dialect.
var reservedNames = [...][]string{
	{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"},
	{"db_row_id", "db_trx_id", "db_roll_ptr", "fts_doc_id"},
	nil,
}

// column returns the column of a field, or nil if the table has none.
func (t *table) column(field string) *column {
	name, prepared := t.names[field]
	if !prepared {
		name = t.columnName(field)
	}
	return cmp.Or(t.byName[name], t.byFold[strings.ToLower(name)])
}

// columnName returns the name for a field's column. A field that once got a hashed name keeps it.
func (t *table) columnName(field string) string {
	if hashed := hashedName(field); t.byName[hashed] != nil {
		return hashed
	}
	name := field
	switch t.db.Dialect {
	case sqldb.PostgreSQL:
		// The server cuts a long name in the same way, so queries can use all of it.
		name = cutToBytes(field, postgreSQLNameBytes)
	case sqldb.MySQL:
		endsInSpace := strings.TrimRight(name, " \t\n\v\f\r") != name
		if utf8.RuneCountInString(name) > mySQLNameRunes || strings.ContainsFunc(name, isAstral) || endsInSpace {
			return hashedName(field)
		}
	}
	switch {
	case name == "" || strings.Contains(name, "\x00"):
		return hashedName(field)
	case t.byName[name] == nil && slices.Contains(reservedNames[t.db.Dialect], strings.ToLower(name)):
		return hashedName(field)
	default:
		return name
	}
}

// hashedName returns a name that every server takes, and that no other field gets.
func hashedName(field string) string {
	suffix := fmt.Sprintf("_%08x", uint32(xxh3.HashString(field)))
	legal := strings.Map(func(r rune) rune {
		if r == 0 || isAstral(r) {
			return '_'
		}
		return r
	}, field)
	return cutToBytes(legal, postgreSQLNameBytes-len(suffix)) + suffix
}

func isAstral(r rune) bool { return r > 0xFFFF }

func cutToBytes(text string, size int) string {
	return strings.ToValidUTF8(text[:min(size, len(text))], "")
}

// nameColumns sets names for the fields. Of those that would share a column, such as Price and
// price, it goes to the key or to recrawl, else to the one that is spelt like it, else to the first.
func (t *table) nameColumns(fields []string) {
	t.names = map[string]string{}
	taken := map[string]bool{}
	for _, name := range slices.Concat(t.settings.KeyNames(), sink.Metadata, []string{overflowColumn}) {
		t.names[name] = t.columnName(name)
		taken[strings.ToLower(t.names[name])] = true
	}
	var others []string
	for _, field := range fields {
		if _, named := t.names[field]; named {
			continue
		}
		if name := t.columnName(field); name == field && t.byName[name] != nil && !t.isClaimed(name) {
			t.names[field] = name
			taken[strings.ToLower(name)] = true
		} else {
			others = append(others, field)
		}
	}
	for _, field := range others {
		name := t.columnName(field)
		if taken[strings.ToLower(name)] {
			name = hashedName(field)
		}
		t.names[field] = name
		taken[strings.ToLower(name)] = true
	}
}

// isClaimed reports whether a column belongs to the key, or holds metadata.
func (t *table) isClaimed(name string) bool {
	return slices.ContainsFunc(slices.Concat(t.settings.KeyNames(), sink.Metadata), func(owner string) bool {
		return t.column(owner) == t.byName[name]
	})
}
