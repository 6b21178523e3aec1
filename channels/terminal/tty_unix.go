//go:build unix

package terminal

import (
	"os/signal"
	"runtime"
	"syscall"
)

const showsStyles = true

// maxTypedBytes is the longest typed line that is sure to be whole: the
// terminal driver silently drops what overflows its buffer.
var maxTypedBytes = func() int {
	if runtime.GOOS == "linux" {
		return 4094
	}
	return 1022
}()

// survivePlacementInBackground makes a read from the background fail, where it
// would otherwise stop the whole process.
func survivePlacementInBackground() { signal.Ignore(syscall.SIGTTIN) }
