// Package schema describes the keys of the config as a JSON Schema, for editors.
//
// A key that a reader asks for needs one line in keys.go. The tests of package config fail
// while a key is read and not described, or described and not read.
package schema

import (
	"encoding/json"
	"maps"
)

// A Shape is what a value may be. Its fields are the keywords of JSON Schema, draft 7.
type Shape struct {
	Version     string   `json:"$schema,omitempty"`
	Description string   `json:"description,omitempty"`
	Ref         string   `json:"$ref,omitempty"`
	Type        string   `json:"type,omitempty"`
	Enum        []string `json:"enum,omitempty"`
	Pattern     string   `json:"pattern,omitempty"`
	AnyOf       []Shape  `json:"anyOf,omitempty"`
	Items       *Shape   `json:"items,omitempty"`
	Properties  Keys     `json:"properties,omitempty"`
	// Others is the Shape of all keys that are not in Properties, or false if there may be none.
	Others      any  `json:"additionalProperties,omitempty"`
	Definitions Keys `json:"definitions,omitempty"`
}

// Keys are shapes by name.
type Keys map[string]Shape

// RefPrefix goes before the name of a definition in a Ref.
const RefPrefix = "#/definitions/"

// Config returns the shape of a config file. An included file has some of its keys.
// No key is required, since any may be inherited.
func Config() Shape {
	root := table(topLevelKeys()).says("A config of recrawl, or a file that it includes.")
	root.Version = "http://json-schema.org/draft-07/schema#"
	root.Definitions = definitions()
	return root
}

// JSON returns the schema as a file.
func JSON() []byte {
	text, _ := json.MarshalIndent(Config(), "", "  ") // shapes hold nothing that can fail
	return append(text, '\n')
}

var (
	anything = Shape{}
	text     = Shape{Type: "string"}
	integer  = Shape{Type: "integer"}
	number   = Shape{Type: "number"}
	boolean  = Shape{Type: "boolean"}
	texts    = list(text)
)

// says describes a shape. Draft 7 ignores all that stands beside a $ref, so that is wrapped.
func (s Shape) says(description string) Shape {
	if s.Ref != "" {
		s = either(s)
	}
	s.Description = description
	return s
}

func ref(name string) Shape { return Shape{Ref: RefPrefix + name} }

func either(shapes ...Shape) Shape { return Shape{AnyOf: shapes} }

// list allows a single value for a list of one, as the readers do.
func list(element Shape) Shape { return either(Shape{Type: "array", Items: &element}, element) }

// choice also allows a string that reads the environment.
func choice(options ...string) Shape {
	return either(Shape{Type: "string", Enum: options}, Shape{Type: "string", Pattern: `\$\{`})
}

// named is a table whose keys the user names.
func named(member Shape) Shape { return Shape{Type: "object", Others: member} }

// table has all of these keys, and no others.
func table(groups ...Keys) Shape {
	all := Keys{}
	for _, group := range groups {
		maps.Copy(all, group)
	}
	return Shape{Type: "object", Properties: all, Others: false}
}

// orNamed lets a table have other keys too.
func (s Shape) orNamed(member Shape) Shape {
	s.Others = member
	return s
}
