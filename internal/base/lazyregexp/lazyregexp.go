// Package lazyregexp compiles a pattern when it is first used. Every command and plugin would
// otherwise spend a third of its start on patterns that it never needs.
package lazyregexp

import (
	"regexp"
	"sync"
)

// A Regexp has those methods of regexp.Regexp that recrawl uses. A bad pattern makes them panic.
type Regexp struct{ get func() *regexp.Regexp }

// New returns a pattern that is not yet compiled.
func New(pattern string) *Regexp {
	return &Regexp{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })}
}

// MatchString is as in regexp.
func (r *Regexp) MatchString(s string) bool { return r.get().MatchString(s) }

// FindString is as in regexp.
func (r *Regexp) FindString(s string) string { return r.get().FindString(s) }

// FindStringIndex is as in regexp.
func (r *Regexp) FindStringIndex(s string) []int { return r.get().FindStringIndex(s) }

// FindStringSubmatch is as in regexp.
func (r *Regexp) FindStringSubmatch(s string) []string { return r.get().FindStringSubmatch(s) }

// FindAllString is as in regexp.
func (r *Regexp) FindAllString(s string, n int) []string { return r.get().FindAllString(s, n) }

// FindAllStringIndex is as in regexp.
func (r *Regexp) FindAllStringIndex(s string, n int) [][]int { return r.get().FindAllStringIndex(s, n) }

// FindAllStringSubmatch is as in regexp.
func (r *Regexp) FindAllStringSubmatch(s string, n int) [][]string {
	return r.get().FindAllStringSubmatch(s, n)
}

// ReplaceAllString is as in regexp.
func (r *Regexp) ReplaceAllString(s, with string) string { return r.get().ReplaceAllString(s, with) }

// Split is as in regexp.
func (r *Regexp) Split(s string, n int) []string { return r.get().Split(s, n) }
