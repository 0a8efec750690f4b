package sqlite

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"unicode/utf8"
)

var spiderName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

// Path returns the file of a spider in a store's folder. That keeps its name when the spider is renamed.
func Path(folder, spider string) string {
	name, _ := storedAs(folder, spider) // Open reports a damaged link.
	return filepath.Join(folder, spidersFolder, name+".db")
}

// Exists reports whether a spider has a file in a store's folder.
func Exists(folder, spider string) bool { return exists(Path(folder, spider)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, os.ErrNotExist)
}

// CheckName says why a name cannot be a spider's.
func CheckName(spider string) error {
	if !spiderName.MatchString(spider) || utf8.RuneCountInString(spider) > 64 {
		return fmt.Errorf("%q cannot name a spider: use up to 64 letters, digits, and _ - or . inside", spider)
	}
	return nil
}
