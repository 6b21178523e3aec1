package monitor

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"
)

// action is what a system call does, whichever of its variants is used.
type action uint8

const (
	opens action = iota + 1
	// opensWithStruct is openat2, whose flags are the first field of a struct.
	opensWithStruct
	// empties is creat.
	empties
	truncates
	creates
	removes
	renames
	setsMode
	setsTimes
	connects
	binds
	locks
)

// operand gives the positions of a path and of the directory that it starts from.
type operand struct{ dir, path int }

// noDir is the position of the directory in a call whose paths start from the working directory.
const noDir = -1

// signature says how to read a system call's arguments.
type signature struct {
	action action
	// target is where a rename leads.
	subject, target operand
	// value is the position of the flags of an open, or of a new mode.
	value int
}

var signatures = func() map[int32]signature {
	all := map[int32]signature{
		unix.SYS_OPENAT:    {action: opens, subject: operand{0, 1}, value: 2},
		unix.SYS_OPENAT2:   {action: opensWithStruct, subject: operand{0, 1}, value: 2},
		unix.SYS_TRUNCATE:  {action: truncates, subject: operand{noDir, 0}},
		unix.SYS_MKDIRAT:   {action: creates, subject: operand{0, 1}},
		unix.SYS_MKNODAT:   {action: creates, subject: operand{0, 1}},
		unix.SYS_SYMLINKAT: {action: creates, subject: operand{1, 2}},
		unix.SYS_LINKAT:    {action: creates, subject: operand{2, 3}},
		unix.SYS_UNLINKAT:  {action: removes, subject: operand{0, 1}},
		unix.SYS_RENAMEAT2: {action: renames, subject: operand{0, 1}, target: operand{2, 3}},
		unix.SYS_FCHMODAT:  {action: setsMode, subject: operand{0, 1}, value: 2},
		unix.SYS_FCHMODAT2: {action: setsMode, subject: operand{0, 1}, value: 2},
		unix.SYS_UTIMENSAT: {action: setsTimes, subject: operand{0, 1}},
		unix.SYS_CONNECT:   {action: connects},
		unix.SYS_FLOCK:     {action: locks},
		unix.SYS_BIND:      {action: binds},
	}
	maps.Copy(all, olderSignatures)
	return all
}()

// Calls lists the numbers of the system calls that the command's filter must hand to the monitor.
func Calls() []int32 { return slices.Sorted(maps.Keys(signatures)) }
