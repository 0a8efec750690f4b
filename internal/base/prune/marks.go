package prune

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// A Mark is what the start tag of a wanted element shows. It has a Tag, an Attribute or both. Make it with NewMark.
type Mark struct {
	Tag, Attribute string
	// Word is part of the attribute's value, in any letter case.
	Word string
}

// NewMark leaves out a part that the source may spell in another way than the tree.
func NewMark(tag, attribute, word string) Mark {
	const respelled = "\x00\r\n\uFFFD"
	if strings.ContainsAny(word, respelled) {
		word = ""
	}
	if strings.ContainsAny(attribute, respelled+":") || attribute == "" {
		attribute = ""
		word = ""
	}
	if strings.ContainsAny(tag, respelled) || tag == "*" {
		tag = ""
	}
	return Mark{string(lowerName([]byte(tag))), string(lowerName([]byte(attribute))), string(lowerName([]byte(word)))}
}

// IsOn reports whether an element of the tree has the mark. If so, Source has kept all of it.
func (m Mark) IsOn(element *html.Node) bool {
	if element.Type != html.ElementNode || m.Tag != "" && !equalsLower([]byte(element.Data), m.Tag) {
		return false
	}
	return m.Attribute == "" || slices.ContainsFunc(element.Attr, func(a html.Attribute) bool {
		return equalsLower([]byte(a.Key), m.Attribute) && containsLower([]byte(a.Val), m.Word)
	})
}

// Marks are a set that never changes. The zero value is empty.
type Marks struct {
	all []Mark
	// tags are the marks without an attribute, and attributes the others.
	tags, attributes []Mark
}

// All lists the marks.
func (s *Marks) All() []Mark { return s.all }

// With returns a set that has more.
func (s *Marks) With(more ...Mark) *Marks {
	set := &Marks{}
	for _, mark := range slices.Concat(s.all, more) {
		if slices.Contains(set.all, mark) {
			continue
		}
		set.all = append(set.all, mark)
		if mark.Attribute == "" {
			set.tags = append(set.tags, mark)
		} else {
			set.attributes = append(set.attributes, mark)
		}
	}
	return set
}

func (s *Marks) hasTag(name []byte) bool {
	for i := range s.tags {
		if s.tags[i].Tag == string(name) {
			return true
		}
	}
	return false
}

func (s *Marks) hasAttribute(tag, key, value []byte) bool {
	for i := range s.attributes {
		mark := &s.attributes[i]
		// In SVG, the tree has xlink:href as href.
		prefix := len(key) - len(mark.Attribute)
		if prefix < 0 || prefix > 0 && key[prefix-1] != ':' || !equalsLower(key[prefix:], mark.Attribute) {
			continue
		}
		// A character reference may spell the word.
		if (mark.Tag == "" || mark.Tag == string(tag)) && (containsLower(value, mark.Word) || bytes.IndexByte(value, '&') >= 0) {
			return true
		}
	}
	return false
}

func containsLower(text []byte, word string) bool {
	if word == "" {
		return true
	}
	for at := 0; at+len(word) <= len(text); at++ {
		if lower(text[at]) == word[0] && equalsLower(text[at:at+len(word)], word) {
			return true
		}
	}
	return false
}
