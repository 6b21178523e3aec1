package storetest

import (
	"os/exec"
	"syscall"
)

// dieWithParent keeps a test that crashes from leaving its servers behind.
func dieWithParent(process *exec.Cmd) {
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
