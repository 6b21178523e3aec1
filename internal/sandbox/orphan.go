package sandbox

import (
	"bytes"
	"crypto/rand"
	"encoding/gob"
	"io/fs"
	"os"
	"slices"
	"sync"
)

// owedSweep is kept on disk during a direct run, so that the next daemon can
// do the sweep if this one is killed.
type owedSweep struct {
	Workspace, Guard string
	Roots, Lanes     []string
	Before           []string
	file             string
}

// orphans are the sweeps that an earlier daemon still owes.
type orphans struct {
	mu     sync.Mutex
	sweeps []owedSweep
}

// owe records the sweep, and returns the step that does it and drops the record.
func (s *sweep) owe() (func() []string, error) {
	job := s.job
	owed := owedSweep{Workspace: job.Workspace, Guard: keyOf("", job.Guard).guard, Roots: job.Roots, Lanes: job.Lanes}
	for path := range s.before {
		owed.Before = append(owed.Before, path)
	}
	var record bytes.Buffer
	if err := gob.NewEncoder(&record).Encode(owed); err != nil {
		return nil, err
	}
	file := s.state("sweeps", rand.Text())
	return func() []string {
		defer os.Remove(file)
		return s.run()
	}, os.WriteFile(file, record.Bytes(), 0o600)
}

func (b *box) loadOrphans() error {
	if err := os.MkdirAll(b.state("sweeps"), 0o700); err != nil {
		return err
	}
	files, err := os.ReadDir(b.state("sweeps"))
	for _, file := range files {
		owed := owedSweep{file: b.state("sweeps", file.Name())}
		// A record that was cut short is that of a command that never started.
		if record, err := os.ReadFile(owed.file); err == nil && gob.NewDecoder(bytes.NewReader(record)).Decode(&owed) == nil {
			b.orphans.sweeps = append(b.orphans.sweeps, owed)
		}
	}
	return err
}

// sweepOrphans does the sweeps that are owed to a workspace.
func (b *box) sweepOrphans(workspace string, guard Guard) {
	b.orphans.mu.Lock()
	defer b.orphans.mu.Unlock()
	b.orphans.sweeps = slices.DeleteFunc(b.orphans.sweeps, func(owed owedSweep) bool {
		if owed.Workspace != workspace {
			return false
		}
		job := Job{Workspace: workspace, Roots: owed.Roots, Lanes: owed.Lanes, Guard: guard}
		// Other rules would find files that were there all along; git's own hold under any.
		sameRules := owed.Guard == keyOf("", guard).guard
		if !sameRules {
			job.Guard = nil
		}
		s := &sweep{box: b, job: job, before: map[string]fs.FileInfo{}}
		for _, path := range owed.Before {
			s.before[path] = nil
		}
		if s.run(); sameRules {
			_ = os.Remove(owed.file)
		}
		return sameRules
	})
}
