// Package starter writes the first files of a new plugin, which run as they are, and unpacks the SDKs.
package starter

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/recrawl/recrawl"
)

//go:embed go/*.txt python/*.py python/*.txt
var starters embed.FS

const (
	module = "github.com/recrawl/recrawl"
	// sdkFolder starts with _ so that ./... passes over it.
	sdkFolder = "_recrawl"
)

// Write makes a folder with a starter in "go" or "python" for one role, and
// returns the command that runs it from the folder's parent.
func Write(ctx context.Context, folder, language, role string) (command []string, err error) {
	if err := os.Mkdir(folder, 0o777); err != nil {
		return nil, err
	}
	name := filepath.Base(folder)
	if language == "python" {
		python, _ := FindPython(ctx)
		return []string{python, name + "/plugin.py"}, writePython(folder, role)
	}
	if err := copyStarter("go/"+role+".txt", filepath.Join(folder, "main.go")); err != nil {
		return nil, err
	}
	if err := copyStarter("go/"+role+"_test.txt", filepath.Join(folder, "main_test.go")); err != nil {
		return nil, err
	}
	err = writeGoModule(folder)
	return []string{"go", "run", "-C", name, "."}, err
}

// writePython gives the plugin a test, and a copy of the SDK for that to import.
func writePython(folder, role string) error {
	files := map[string]string{role + ".py": "plugin.py", role + "_test.txt": "test_plugin.py", "pytest.txt": "pytest.ini"}
	for from, to := range files {
		if err := copyStarter("python/"+from, filepath.Join(folder, to)); err != nil {
			return err
		}
	}
	sdk, err := fs.Sub(recrawl.PythonSDK, "extensions/python")
	if err != nil {
		return err
	}
	return unpack(sdk, filepath.Join(folder, sdkFolder))
}

func copyStarter(from, to string) error {
	content, err := starters.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o666)
}

// writeGoModule gives the plugin the SDK's source, and the same versions of the
// libraries as this binary has.
func writeGoModule(folder string) error {
	if err := unpack(recrawl.GoSDK, filepath.Join(folder, sdkFolder)); err != nil {
		return err
	}
	recrawlMod, err := recrawl.GoSDK.ReadFile("go.mod")
	if err != nil {
		return err
	}
	sums, err := recrawl.GoSDK.ReadFile("go.sum")
	if err != nil {
		return err
	}
	mod := strings.Replace(string(recrawlMod), module, "local/plugin", 1)
	mod += fmt.Sprintf("\nrequire %[1]s v0.0.0\n\nreplace %[1]s => ./%[2]s\n", module, sdkFolder)
	if err := os.WriteFile(filepath.Join(folder, "go.mod"), []byte(mod), 0o666); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, "go.sum"), sums, 0o666)
}

// eachFile visits every file of an SDK but its Go tests.
func eachFile(files fs.FS, visit func(path string, content []byte) error) error {
	return fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") {
			return err
		}
		content, err := fs.ReadFile(files, path)
		if err != nil {
			return err
		}
		return visit(path, content)
	})
}

func unpack(files fs.FS, into string) error {
	return eachFile(files, func(path string, content []byte) error {
		path = filepath.Join(into, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		return os.WriteFile(path, content, 0o666)
	})
}
