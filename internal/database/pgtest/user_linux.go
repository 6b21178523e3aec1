package pgtest

import (
	"os"
	"os/exec"
	"syscall"
)

// unprivileged runs a command as nobody if the tests run as root, which
// PostgreSQL refuses, and has it end if they crash.
func unprivileged(command *exec.Cmd, dir string) error {
	command.Dir, command.SysProcAttr = dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() != 0 {
		return nil
	}
	const nobody = 65534
	command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return os.Chown(dir, nobody, nobody)
}
