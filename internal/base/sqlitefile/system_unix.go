//go:build unix

package sqlitefile

import (
	"errors"
	"os"
	"syscall"
)

// mayWrite asks the system, which knows of owners and read-only mounts.
func mayWrite(path string) bool {
	const writeOK = 2 // W_OK of access(2)
	return syscall.Access(path, writeOK) == nil
}

// SyncFolder makes the names in a folder survive a power cut.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	err = folder.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil // Some network file systems cannot sync a folder.
	}
	return errors.Join(err, folder.Close())
}
