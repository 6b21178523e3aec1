package hook

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
)

// Project is a directory in which `hook install` has let a host work.
type Project struct {
	Host string `json:"host"`
	// Dir is absolute, with links resolved.
	Dir string `json:"dir"`
	// Channel, if set, gets the project's prompts.
	Channel string `json:"channel,omitempty"`
}

// Projects keeps the registered projects in a data directory, one file each:
// out of every agent's reach, and writable while no daemon runs.
type Projects struct{ DataDir string }

func (p Projects) file(host, dir string) string {
	return filepath.Join(p.DataDir, "projects", fmt.Sprintf("%s-%x.json", host, sha256.Sum256([]byte(dir))))
}

// Add registers a project.
func (p Projects) Add(project Project) error {
	file := p.file(project.Host, project.Dir)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(file, encode(project), 0o600)
}

// Remove forgets a project, if it is registered.
func (p Projects) Remove(host, dir string) error {
	if err := os.Remove(p.file(host, dir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// holding returns the nearest project that is dir or holds it.
func (p Projects) holding(host, dir string) (project Project, found bool, err error) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		raw, err := os.ReadFile(p.file(host, dir))
		if err == nil {
			err = json.Unmarshal(raw, &project)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return project, err == nil, err
		}
	}
	return project, false, nil
}
