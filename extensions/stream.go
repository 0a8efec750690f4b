package extensions

import (
	"cmp"
	"slices"
	"strings"
)

// FormerSeparator joins the names in Stream.FormerNames. No spider's name holds it.
const FormerSeparator = "/"

// FirstName is the name that the spider had before any rename. It never changes, so it
// suits whatever identifies a stored row.
func (s Stream) FirstName() string {
	first, _, _ := strings.Cut(s.FormerNames, FormerSeparator)
	return cmp.Or(first, s.Spider)
}

// Formerly lists the other names under which a subscriber may have had these signals, oldest first.
func (s Stream) Formerly() []string {
	names := strings.Split(s.FormerNames, FormerSeparator)
	return slices.DeleteFunc(names, func(name string) bool { return name == "" || name == s.Spider })
}
