//go:build unix

package rehearsal

import (
	"io/fs"
	"os"
	"syscall"
)

func identify(info fs.FileInfo) (stamp, owner) {
	stat := info.Sys().(*syscall.Stat_t)
	return stamp{Inode: stat.Ino, Changed: changeTime(stat)}, owner{UID: int(stat.Uid), GID: int(stat.Gid), Known: true}
}

func syncOpened(file *os.File) error { return file.Sync() }
