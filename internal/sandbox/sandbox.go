// Package sandbox runs shell commands under confinement, on one of several back ends.
package sandbox

import (
	"context"
	"time"

	"elfbot/tool"
)

// Sandbox runs commands. It is safe for concurrent use.
type Sandbox interface {
	// Name is the back end in use, such as "native".
	Name() string
	// Confinement states what the back end really enforces on this host.
	Confinement() tool.Confinement
	// Run returns once the command and all its descendants have ended; ending
	// ctx kills them. A command that fails, or passes its time limit, is a
	// Result. An error means that it could not be started, that it outgrew its
	// layer, or that ctx ended. The layer of a killed command is left empty.
	Run(ctx context.Context, job Job) (tool.Result, error)
	// Warm does now what a workspace's first job would have to: it finds the protected
	// files, and disarms those made by a command during which elfbot was killed.
	Warm(workspace string, guard Guard)
	// TempDir makes and returns the directory that stands for /tmp in a
	// session, or "" if commands share the host's.
	TempDir(session string) (string, error)
	// EndSession removes what was kept for a session, such as its /tmp.
	EndSession(session string) error
	Close() error
}

// Job is one command and the reach that it gets.
type Job struct {
	// Command is run by bash.
	Command string
	// Workspace and Dir are absolute, and keep their paths inside the sandbox.
	Workspace string
	Dir       string
	// Session is any string; jobs with the same one share a /tmp.
	Session string
	// ReadOnly makes the workspace and Roots read-only.
	ReadOnly bool
	// Layer, if set, takes all changes to the workspace, and Roots are read-only.
	Layer *Layer
	// Roots are the allowed roots outside the workspace.
	Roots []string
	// Lanes, if set, are the only directories of the workspace that can be
	// read or written. They are absolute.
	Lanes []string
	// Guard says which files in the workspace and Roots are protected.
	Guard Guard
	// Network gives the job the network, less the fenced addresses.
	Network bool
	// GitRemote gives git the user's means of authentication.
	GitRemote bool
	// Env adds NAME=value pairs to the clean environment.
	Env []string
	// CPUSeconds, if set, is the processor time after which the job is killed.
	CPUSeconds float64
	// Started, if set, is told afterwards how long the command's process took to start.
	Started func(after time.Duration)
}

// Layer names the empty directories of an overlay over the workspace.
type Layer struct {
	Upper string
	Work  string
	// MaxBytes, if set, is the size of Upper at which the job is killed.
	MaxBytes int64
}

// Guard tells protected files from the others by their path alone.
type Guard interface {
	// Protection takes an absolute path, and makes no system call.
	Protection(path string) tool.Protection
	// Identity is equal for guards that give equal answers, so that what was
	// found with one can be reused.
	Identity() string
}
