package monitor

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// restartAfterSignal is the kernel's ERESTARTSYS: the caller handles its signal, and then tries again or gets EINTR.
const restartAfterSignal unix.Errno = 512

// flock has a command respect a lock that a program outside holds on the real
// file, which the overlay would hide. What the command then changes is checked for conflicts.
func (m *Monitor) flock(call notification) reply {
	operation, layer := int(call.args[1]), m.files.layer
	if layer == nil || operation&unix.LOCK_UN != 0 {
		return reply{}
	}
	at, found := m.files.locator.locate(call.procPath("fd/"+strconv.Itoa(int(int32(call.args[0])))), followLink)
	if !found || !layer.holds(&at) {
		return reply{}
	}
	name := layer.relative(at.path)
	switch {
	case !layer.isLockedOutside(name, operation):
		return reply{}
	case operation&unix.LOCK_NB != 0:
		return reply{errno: unix.EWOULDBLOCK}
	}
	go func() {
		const pause = 20 * time.Millisecond
		for layer.isLockedOutside(name, operation) {
			if call.isSignalled() {
				m.listener.send(&call, reply{errno: restartAfterSignal})
				return
			}
			time.Sleep(pause)
		}
		m.listener.send(&call, reply{})
	}()
	return reply{answered: true}
}

func (l *layer) isLockedOutside(name string, operation int) bool {
	real, err := openExactly(l.real, name, unix.O_RDONLY)
	if err != nil {
		return false
	}
	defer real.Close()
	return errors.Is(unix.Flock(int(real.Fd()), operation|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// isSignalled reports whether the caller is gone, or has a signal to handle.
func (n *notification) isSignalled() bool {
	status, err := os.ReadFile(n.procPath("status"))
	mask := func(label string) uint64 {
		_, rest, _ := strings.Cut(string(status), "\n"+label+":\t")
		digits, _, _ := strings.Cut(rest, "\n")
		signals, _ := strconv.ParseUint(digits, 16, 64)
		return signals
	}
	return err != nil || (mask("SigPnd")|mask("ShdPnd"))&^mask("SigBlk") != 0
}
