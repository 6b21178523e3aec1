package store_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"elfbot/store"
)

// childDir is set when the test binary runs one test as a child of itself.
const childDir = "ELFBOT_TEST_CHILD_DIR"

func child(t *testing.T, dir string) *exec.Cmd {
	process := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	process.Env = append(os.Environ(), childDir+"="+dir)
	return process
}

func TestKillLosesNothingAcknowledged(t *testing.T) {
	if dir := os.Getenv(childDir); dir != "" {
		s, err := tryOpen(t, store.Settings{}, dir)
		must(t, err)
		// So many free pages that bbolt has to find them again after the kill.
		for _, change := range []func(store.Tx){
			func(tx store.Tx) { tx.Put("big", "key", make([]byte, 10<<20)) },
			func(tx store.Tx) { tx.Delete("big", "key") },
		} {
			must(t, s.Update(t.Context(), func(tx store.Tx) error { change(tx); return nil }))
		}
		parallel(t, 8, func(i int) (err error) {
			for err == nil {
				if err = transfer(s, i, i+1); err == nil {
					_, err = fmt.Println("kept")
				}
			}
			return err
		})
		return
	}
	t.Parallel()
	dir, acknowledged := t.TempDir(), 0
	for round := 1; round <= 3; round++ {
		process := child(t, dir)
		output, err := process.StdoutPipe()
		must(t, err)
		must(t, process.Start())
		for lines := bufio.NewScanner(output); lines.Scan() && lines.Text() == "kept"; {
			if acknowledged++; acknowledged%100 == 0 {
				_ = process.Process.Kill()
			}
		}
		_ = process.Wait()
	}
	s, err := tryOpen(t, store.Settings{}, dir)
	must(t, err)
	must(t, checkBalance(s))
	must(t, s.View(t.Context(), func(r store.Reader) error {
		kept, _, err := numbers.Get(r, "transfers")
		if kept < acknowledged || acknowledged < 300 {
			t.Errorf("%d transfers were acknowledged and %d kept", acknowledged, kept)
		}
		return err
	}))
}

// The child mounts a small file system in a namespace of its own.
func TestFullDiskLosesNothingAndPasses(t *testing.T) {
	const cannotMount = 77
	dir := os.Getenv(childDir)
	if dir == "" {
		t.Parallel()
		process := child(t, t.TempDir())
		process.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		output, err := process.CombinedOutput()
		if (process.ProcessState == nil || process.ProcessState.ExitCode() == cannotMount) && os.Getenv("CI") != "true" {
			t.Skipf("cannot mount a tmpfs in a user namespace: %v", err)
		}
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	if syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=2m") != nil {
		os.Exit(cannotMount)
	}
	ballast := filepath.Join(dir, "ballast")
	must(t, os.WriteFile(ballast, make([]byte, 1<<20), 0o600))
	s, err := tryOpen(t, store.Settings{}, dir)
	must(t, err)
	var kept, refused int
	grow := func() error {
		return s.Update(t.Context(), func(tx store.Tx) error {
			tx.Put("rows", fmt.Sprint(kept), make([]byte, 5000))
			return add(tx, "n", 1)
		})
	}
	for refused < 10 {
		if err := grow(); errors.Is(err, syscall.ENOSPC) {
			refused++
		} else {
			must(t, err)
			kept++
		}
		expect(t, s, "n", kept)
	}
	must(t, os.Remove(ballast))
	must(t, grow())
	must(t, s.Close())
	s, err = tryOpen(t, store.Settings{}, dir)
	must(t, err)
	expect(t, s, "n", kept+1)
}
