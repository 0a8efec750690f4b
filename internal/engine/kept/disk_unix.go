//go:build unix

package kept

import "golang.org/x/sys/unix"

func diskSpace(path string) (free, total int64, err error) {
	var disk unix.Statfs_t
	err = unix.Statfs(path, &disk)
	block := int64(disk.Bsize) //nolint:unconvert // its type differs between systems
	return int64(disk.Bavail) * block, int64(disk.Blocks) * block, err
}
