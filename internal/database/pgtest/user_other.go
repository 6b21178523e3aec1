//go:build !linux

package pgtest

import "os/exec"

func unprivileged(command *exec.Cmd, dir string) error {
	command.Dir = dir
	return nil
}
