// Package starter writes a plugin that runs as it is, and unpacks the SDKs.
package starter

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl"
)

//go:embed go/*.txt python/*.py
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
		return []string{python, name + "/plugin.py"}, copyStarter("python/"+role+".py", filepath.Join(folder, "plugin.py"))
	}
	return []string{"go", "run", "-C", name, "."}, errors.Join(
		copyStarter("go/"+role+".txt", filepath.Join(folder, "main.go")),
		copyStarter("go/"+role+"_test.txt", filepath.Join(folder, "main_test.go")),
		writeGoModule(folder))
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
	own, modErr := recrawl.GoSDK.ReadFile("go.mod")
	sums, sumErr := recrawl.GoSDK.ReadFile("go.sum")
	mod := strings.Replace(string(own), module, "local/plugin", 1) + fmt.Sprintf("\nrequire %[1]s v0.0.0\n\nreplace %[1]s => ./%[2]s\n", module, sdkFolder)
	return errors.Join(modErr, sumErr,
		os.WriteFile(filepath.Join(folder, "go.mod"), []byte(mod), 0o666), os.WriteFile(filepath.Join(folder, "go.sum"), sums, 0o666))
}

func eachFile(files fs.FS, visit func(path string, content []byte) error) error {
	return fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") {
			return err
		}
		content, err := fs.ReadFile(files, path)
		return cmp.Or(err, visit(path, content))
	})
}

func unpack(files fs.FS, into string) error {
	return eachFile(files, func(path string, content []byte) error {
		path = filepath.Join(into, path)
		return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, content, 0o666))
	})
}

// FindPython returns an interpreter, and whether it has what the SDK needs.
func FindPython(ctx context.Context) (python string, ready bool) {
	for _, python := range []string{"python3", "/usr/bin/python3", "python"} {
		if exec.CommandContext(ctx, python, "-c", "import grpc, google.protobuf").Run() == nil {
			return python, true
		}
	}
	return "python3", false
}

// PythonPath returns a folder that holds this binary's Python SDK: in the user's
// cache, or else in fallback.
func PythonPath(fallback string) (string, error) {
	sdk, err := fs.Sub(recrawl.PythonSDK, "extensions/python")
	if err != nil {
		return "", err
	}
	hash := xxh3.New()
	if err := eachFile(sdk, func(_ string, content []byte) error { _, err := hash.Write(content); return err }); err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if cache = filepath.Join(cache, "recrawl"); err != nil || os.MkdirAll(cache, 0o700) != nil {
		cache = fallback
	}
	folder := filepath.Join(cache, fmt.Sprintf("python-%x", hash.Sum64()))
	if _, err := os.Stat(folder); err == nil {
		return folder, nil
	}

	// Another process may be doing the same, so the folder appears whole.
	if err := os.MkdirAll(cache, 0o750); err != nil {
		return "", err
	}
	partial, err := os.MkdirTemp(cache, "partial")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(partial) }()
	if err := unpack(sdk, partial); err != nil {
		return "", err
	}
	_ = os.Rename(partial, folder) // it fails if the other was first
	_, err = os.Stat(folder)
	return folder, err
}
