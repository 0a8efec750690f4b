package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A snapshot is what was on disk when a config was read.
type snapshot struct {
	files    map[string]os.FileInfo // by absolute path; nil for one that was missing
	searches []search
	// unreadable holds the problem of each included file that could not be parsed.
	unreadable []string
}

// A search is a pattern of `include`, and the files that it matched.
type search struct {
	dir, pattern string
	matches      []string
}

// read returns the text of a file, and notes its state.
func (s *snapshot) read(path string) ([]byte, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// The state is taken first, so that a write during the read counts as a change.
	info, err := os.Stat(path)
	s.files[absolute] = info
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder; name its files, as %s", path, filepath.Join(path, "*.toml"))
	case info.Size() > maxSize:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxSize>>20)
	}
	return os.ReadFile(path)
}

// find returns the absolute paths that a pattern matches, and notes them.
func (s *snapshot) find(dir, pattern string) []string {
	matches := glob(dir, pattern)
	s.searches = append(s.searches, search{dir: dir, pattern: pattern, matches: matches})
	return matches
}

func (s *snapshot) changed() bool {
	for path, before := range s.files {
		now, _ := os.Stat(path) // a file that cannot be seen counts as missing
		if !sameState(before, now) {
			return true
		}
	}
	return slices.ContainsFunc(s.searches, func(old search) bool { return !slices.Equal(old.matches, glob(old.dir, old.pattern)) })
}

func sameState(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}

func hasWildcard(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// glob is like filepath.Glob, but ** stands for any folders, and the name of dir is never read
// as a pattern. As in a shell, a wildcard skips hidden files, such as an editor's.
func glob(dir, pattern string) []string {
	if filepath.IsAbs(pattern) {
		volume := filepath.VolumeName(pattern)
		dir = volume + string(filepath.Separator)
		pattern = pattern[len(volume):]
	}
	return globSteps(dir, strings.Split(filepath.ToSlash(pattern), "/"))
}

func globSteps(path string, steps []string) (matches []string) {
	if len(steps) == 0 {
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			return nil
		}
		return []string{path}
	}
	step := steps[0]
	if !hasWildcard(step) {
		return globSteps(filepath.Join(path, step), steps[1:])
	}
	if step == "**" {
		matches = globSteps(path, steps[1:])
	}
	entries, _ := os.ReadDir(path) // what is no folder holds no match
	for _, entry := range entries {
		matched, _ := filepath.Match(step, entry.Name()) // the loader has checked the pattern
		inner := filepath.Join(path, entry.Name())
		switch {
		case !matched, strings.HasPrefix(entry.Name(), ".") && !strings.HasPrefix(step, "."):
		case step == "**" && entry.IsDir():
			matches = append(matches, globSteps(inner, steps)...)
		case step != "**":
			matches = append(matches, globSteps(inner, steps[1:])...)
		}
	}
	return matches
}
