package hook

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// List returns every registered project.
func (p Projects) List() (projects []Project, err error) {
	dir := filepath.Dir(p.file("", ""))
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		var project Project
		file := filepath.Join(dir, entry.Name())
		raw, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(raw, &project)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		projects = append(projects, project)
	}
	return projects, err
}
