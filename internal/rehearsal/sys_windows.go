package rehearsal

import (
	"io/fs"
	"os"
)

func identify(info fs.FileInfo) (stamp, owner) {
	return stamp{Changed: info.ModTime().UnixNano()}, owner{}
}

// syncOpened does nothing: Windows flushes neither a directory nor a file opened for reading.
func syncOpened(*os.File) error { return nil }
