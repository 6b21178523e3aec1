package rehearsal

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// isWhiteout reports whether a file of the layer stands for a deletion.
func isWhiteout(info fs.FileInfo) bool {
	return info.Mode()&fs.ModeCharDevice != 0 && info.Sys().(*syscall.Stat_t).Rdev == 0
}

// isOpaque reports whether a directory of the layer replaces the one below it.
func isOpaque(path string) (bool, error) {
	var value [8]byte
	size, err := unix.Lgetxattr(path, "user.overlay.opaque", value[:])
	if errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP) {
		return false, nil
	}
	return size == 1 && value[0] == 'y', err
}

// wasCopiedUp reports whether a file of the layer began as one of the workspace.
func wasCopiedUp(path string) bool {
	_, err := unix.Lgetxattr(path, "user.overlay.origin", nil)
	return err == nil
}

// syncFileSystem flushes the file system that holds dir, and reports whether it could.
func syncFileSystem(dir *os.File) bool { return unix.Syncfs(int(dir.Fd())) == nil }
