package starter

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl"
)

// FindPython returns an interpreter, and whether it has what the SDK needs.
func FindPython(ctx context.Context) (python string, ready bool) {
	for _, python := range []string{"python3", "/usr/bin/python3", "python"} {
		if err := exec.CommandContext(ctx, python, "-c", "import grpc, google.protobuf").Run(); err == nil {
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
	// The folder is named after its content, so that each version of the SDK has its own.
	hash := xxh3.New()
	err = eachFile(sdk, func(_ string, content []byte) error {
		_, err := hash.Write(content)
		return err
	})
	if err != nil {
		return "", err
	}
	cache := makeCacheFolder(fallback)
	folder := filepath.Join(cache, fmt.Sprintf("python-%x", hash.Sum64()))
	if _, err := os.Stat(folder); err == nil {
		return folder, nil
	}
	if err := unpackAtomically(sdk, folder); err != nil {
		return "", err
	}
	return folder, nil
}

// makeCacheFolder makes recrawl's folder in the user's cache. It returns fallback if it cannot.
func makeCacheFolder(fallback string) string {
	userCache, err := os.UserCacheDir()
	if err != nil {
		return fallback
	}
	cache := filepath.Join(userCache, "recrawl")
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return fallback
	}
	return cache
}

// unpackAtomically makes folder appear whole, since another process may be unpacking the same files.
func unpackAtomically(files fs.FS, folder string) error {
	parent := filepath.Dir(folder)
	if err := os.MkdirAll(parent, 0o750); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(parent, "partial")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(partial) }()
	if err := unpack(files, partial); err != nil {
		return err
	}
	_ = os.Rename(partial, folder) // This fails if the other process was first.
	_, err = os.Stat(folder)
	return err
}
