package repair

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/natefinch/atomic"

	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/internal/command/tomledit"
)

// A Patch is a set of changes to the config's files. Each value is changed where it is written,
// which may be a template in another file.
type Patch struct {
	files []*patchedFile
}

type patchedFile struct {
	// shown is the path in messages.
	shown, path string
	edits       []tomledit.Edit
}

func (p *Patch) add(origin strict.Origin, edit tomledit.Edit) {
	at := slices.IndexFunc(p.files, func(f *patchedFile) bool { return f.shown == origin.File })
	if at < 0 {
		at = len(p.files)
		p.files = append(p.files, &patchedFile{shown: origin.File, path: filepath.Join(origin.Dir, filepath.Base(origin.File))})
	}
	p.files[at].edits = append(p.files[at].edits, edit)
}

// selectorKeys say where a value is, and readingKeys how it is read. All other keys of a field or a follow stay.
var (
	selectorKeys = []string{"css", "xpath", "label", "pairs", "json", "value", "header", "re", "rel", "from"}
	readingKeys  = []string{"type", "decimal", "layout", "all"}
)

// Replace gives a field, a follow or an each another selector.
func (p *Patch) Replace(old strict.Value, field learn.Field) {
	if !old.IsTable() {
		p.add(old.Origin(), tomledit.Set(old.Origin().Keys, field.TOML()))
		return
	}
	table := old.Unread().Table()
	var replaced []strict.Value
	var added []tomledit.Pair
	kept := map[string]bool{}
	for _, key := range field.Keys() {
		if own := table.Get(key.Name); own.Exists() && slices.Contains(readingKeys, key.Name) {
			kept[key.Name] = true
			p.setIfOther(own, key.Value)
		} else {
			added = append(added, tomledit.Pair{Key: key.Name, Value: key.Value})
		}
	}
	for _, name := range slices.Concat(selectorKeys, readingKeys) {
		isDefaultType := name == "type" && table.Get(name).Text("") == "string"
		if table.Get(name).Exists() && !kept[name] && !isDefaultType {
			replaced = append(replaced, table.Get(name))
		}
	}
	for i, value := range slices.Backward(replaced) {
		if i > 0 {
			p.add(value.Origin(), tomledit.Replace(value.Origin().Keys))
		} else {
			p.add(value.Origin(), tomledit.Replace(value.Origin().Keys, added...))
		}
	}
}

func (p *Patch) setIfOther(old strict.Value, value string) {
	if string(old.JSON()) != value {
		p.add(old.Origin(), tomledit.Set(old.Origin().Keys, value))
	}
}

// Add writes a value below a table, in the file where that table is written.
func (p *Patch) Add(table strict.Value, value string, keys ...string) {
	origin := table.Origin()
	path := slices.Clone(origin.Keys)
	for _, key := range keys {
		path = append(path, key)
	}
	p.add(origin, tomledit.Set(path, value))
}

// StartAtPage makes a field or a follow go on reading the whole page, once its rule has rows.
func (p *Patch) StartAtPage(value strict.Value) {
	field := fieldOf(value)
	switch {
	case field.FromPage || field.Selector() == learn.Field{}:
	case value.IsTable():
		p.Add(value, `"page"`, "from")
	default:
		field.FromPage = true
		p.Replace(value, field)
	}
}

// IsEmpty reports whether the patch changes nothing.
func (p *Patch) IsEmpty() bool { return len(p.files) == 0 }

func (f *patchedFile) texts() (before, after string, err error) {
	content, err := os.ReadFile(f.path)
	if err != nil {
		return "", "", err
	}
	after, err = tomledit.Apply(string(content), f.edits...)
	if err != nil {
		return "", "", fmt.Errorf("%s cannot be edited, so make the change by hand: %w", f.shown, err)
	}
	return string(content), after, nil
}

// Diff returns the changes as a unified diff.
func (p *Patch) Diff() (diff string, err error) {
	for _, f := range p.files {
		before, after, err := f.texts()
		if err != nil {
			return "", err
		}
		diff += udiff.Unified(f.shown, f.shown, before, after)
	}
	return diff, nil
}

// Write changes the files, and returns their names. If verify then fails, it puts them back.
func (p *Patch) Write(verify func() error) (written []string, err error) {
	var undo []func() error
	defer func() {
		for _, restore := range undo {
			if err != nil {
				err = errors.Join(err, restore())
			}
		}
	}()
	for _, f := range p.files {
		before, after, err := f.texts()
		if err != nil {
			return nil, err
		}
		if before == after {
			continue
		}
		if err := replaceFile(f.path, after); err != nil {
			return nil, err
		}
		undo = append(undo, func() error { return replaceFile(f.path, before) })
		written = append(written, f.shown)
	}
	return written, verify()
}

// replaceFile swaps a file's content at once, and keeps its mode and any link to it.
func replaceFile(path, text string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return atomic.WriteFile(path, strings.NewReader(text))
}
