package main

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// plainPage lists the labelled values of a page, and nothing else.
func (s *labelledSite) plainPage(page int) (body []byte) {
	for i, field := range s.fields() {
		body = fmt.Appendf(body, "<p id=was%d>%s</p>\n", i, html.EscapeString(s.value(field, page)))
	}
	return body
}

var successors = map[string]string{
	"div": "section", "span": "em", "b": "strong", "strong": "b", "p": "div", "h1": "h2", "h2": "h3", "h3": "h4", "ul": "ol", "font": "span",
}

// redesign gives a page generated classes and ids, other tags and more wrappers, as a new front end would.
// Elements that were alike stay alike.
func redesign(page []byte) []byte {
	root := must(html.Parse(bytes.NewReader(page)))
	for _, node := range slices.Collect(root.Descendants()) {
		if node.Type != html.ElementNode {
			continue
		}
		node.Attr = slices.DeleteFunc(node.Attr, func(a html.Attribute) bool { return a.Key == "itemprop" })
		kind := node.Data
		for i, attribute := range node.Attr {
			if attribute.Key == "class" || attribute.Key == "id" {
				node.Attr[i].Val = generatedNames(attribute.Val)
			}
			if attribute.Key == "class" {
				kind += attribute.Val
			}
		}
		if successor := successors[node.Data]; successor != "" {
			node.Data = successor
			node.DataAtom = 0
			if crc32.ChecksumIEEE([]byte(kind))%3 == 0 {
				wrapChildren(node)
			}
		}
	}
	var out bytes.Buffer
	check(html.Render(&out, root))
	return out.Bytes()
}

func generatedNames(names string) string {
	var generated []string
	for name := range strings.FieldsSeq(names) {
		generated = append(generated, fmt.Sprintf("x%05x", crc32.ChecksumIEEE([]byte(name))>>12))
	}
	return strings.Join(generated, " ")
}

func wrapChildren(node *html.Node) {
	wrapper := &html.Node{Type: html.ElementNode, Data: "span"}
	for _, child := range slices.Collect(node.ChildNodes()) {
		node.RemoveChild(child)
		wrapper.AppendChild(child)
	}
	node.AppendChild(wrapper)
}
