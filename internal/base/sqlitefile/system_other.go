//go:build !unix

package sqlitefile

// mayWrite has nothing to add to a file's mode on this system.
func mayWrite(string) bool { return true }

// SyncFolder does nothing, since this system cannot sync a folder.
func SyncFolder(string) error { return nil }
