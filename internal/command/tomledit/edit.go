package tomledit

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/recrawl/recrawl/internal/command/strict"
)

// A Pair is a key and its value, which is written as TOML.
type Pair struct{ Key, Value string }

// An Edit changes a file's text.
type Edit func(*layout) (string, error)

// Apply makes edits one after the other. It fails if the result would not be TOML.
func Apply(text string, edits ...Edit) (string, error) {
	body, hasMark := strings.CutPrefix(text, "\uFEFF")
	for _, edit := range edits {
		l, err := scan(body)
		if err != nil {
			return "", err
		}
		if body, err = edit(l); err != nil {
			return "", err
		}
	}
	if hasMark {
		return "\uFEFF" + body, check(body)
	}
	return body, check(body)
}

func check(text string) error { return toml.Unmarshal([]byte(text), new(map[string]any)) }

// Set gives a path a value, in its place if it has one, and else beside its nearest relatives.
func Set(path Path, value string) Edit {
	return func(l *layout) (string, error) {
		if e, found := l.find(path); found {
			return l.splice(e.valueStart, e.valueEnd, value), nil
		}
		if text, fits := l.insertBeside(path, value); fits && check(text) == nil {
			return text, nil
		}
		return l.insertSection(path, value), nil
	}
}

// Replace puts pairs in the place of a key of a table. With no pairs it deletes the key.
func Replace(path Path, pairs ...Pair) Edit {
	return func(l *layout) (string, error) {
		e, found := l.find(path)
		if !found || e.in == nil {
			return "", fmt.Errorf("the key %s is not in the file", dotted(path))
		}
		if len(pairs) == 0 {
			return l.remove(e), nil
		}
		prefix := l.text[e.start:e.lastKey]
		later := ""
		for _, pair := range pairs[1:] {
			later += l.separator(e) + prefix + strict.QuoteKey(pair.Key) + " = " + pair.Value
		}
		// A comment at the end of the line stays with the first pair.
		end := e.valueEnd
		if !e.in.isInline {
			end = l.endOfLine(end)
		}
		first := strict.QuoteKey(pairs[0].Key) + " = " + pairs[0].Value
		if pairs[0].Key == path[len(path)-1] {
			first = l.text[e.lastKey:e.valueStart] + pairs[0].Value
		}
		return l.splice(e.lastKey, end, first+l.text[e.valueEnd:end]+later), nil
	}
}

// separator is what goes between an entry and a new one after it.
func (l *layout) separator(e entry) string {
	if e.in.isInline {
		return ", "
	}
	return l.newline() + l.text[l.startOfLine(e.start):e.start]
}

var (
	commaAfter  = regexp.MustCompile(`^\s*,\s*`)
	commaBefore = regexp.MustCompile(`\s*,\s*$`)
)

func (l *layout) remove(e entry) string {
	if e.in.isInline {
		if comma := commaAfter.FindString(l.text[e.valueEnd:]); comma != "" {
			return l.splice(e.start, e.valueEnd+len(comma), "")
		}
		return l.splice(e.start-len(commaBefore.FindString(l.text[e.in.opened:e.start])), e.valueEnd, "")
	}
	end := l.endOfLine(e.valueEnd)
	if comment := strings.TrimSpace(l.text[e.valueEnd:end]); comment != "" {
		return l.splice(e.start, end, comment)
	}
	return l.splice(l.startOfLine(e.start), min(len(l.text), end+len(l.newline())), "")
}

// longestDottedKey is the most parts of a key that is written in a section. A longer one gets a section of its own.
const longestDottedKey = 2

// insertBeside adds an entry to the holder in which its nearest relative is written.
func (l *layout) insertBeside(path Path, value string) (text string, fits bool) {
	var in *holder
	after := 0
	shared := -1
	consider := func(h *holder, relative Path, end int) {
		if h == nil || !path.startsWith(h.path) {
			return
		}
		own := relative.sharedWith(path)
		if own > shared || (own == shared && (len(h.path) > len(in.path) || (h == in && end > after))) {
			in = h
			after = end
			shared = own
		}
	}
	for _, h := range l.holders {
		consider(h, h.path, h.opened)
	}
	for _, e := range l.entries {
		consider(e.in, e.path, e.valueEnd)
	}
	rest := path[len(in.path):]
	pair := dotted(rest) + " = " + value
	switch {
	case in.isInline && after == in.opened:
		return l.splice(after, after, " "+pair+" "), true
	case in.isInline:
		return l.splice(after, after, ", "+pair), true
	case len(rest) > longestDottedKey && shared == len(in.path):
		return "", false
	default:
		end := l.endOfLine(after)
		return l.splice(end, end, l.newline()+pair), true
	}
}

// insertSection adds a section for an entry, after the last one that is most closely related.
func (l *layout) insertSection(path Path, value string) string {
	after := len(l.text)
	shared := 1
	for _, h := range l.holders {
		if own := h.path.sharedWith(path); !h.isInline && own >= shared {
			shared = own
			after = l.endOfLine(h.end)
		}
	}
	last := len(path) - 1
	lines := []string{"", "", "[" + dotted(path[:last]) + "]", dotted(path[last:]) + " = " + value}
	return l.splice(after, after, strings.Join(lines, l.newline()))
}

func dotted(path Path) string {
	keys := make([]string, len(path))
	for i, step := range path {
		keys[i] = strict.QuoteKey(fmt.Sprint(step))
	}
	return strings.Join(keys, ".")
}
