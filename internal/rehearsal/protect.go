package rehearsal

import (
	"path/filepath"
	"slices"

	"elfbot/internal/realpath"
	"elfbot/tool"
)

// firstProtected returns the first path that is changed though protected or outside the lanes.
func (o Origin) firstProtected(changes []change) string {
	for _, c := range changes {
		if c.After.Kind == directory && c.onlyTouches() {
			continue
		}
		file := filepath.Join(o.Workspace, c.Path)
		inLane := func(lane string) bool {
			leadsToLane := c.Before.Kind == absent && c.After.Kind == directory && realpath.Within(file, lane)
			return leadsToLane || realpath.Within(lane, file)
		}
		if o.Guard.Protection(file) != tool.Unprotected || len(o.Lanes) > 0 && !slices.ContainsFunc(o.Lanes, inLane) {
			return c.Path
		}
	}
	return ""
}

// Protected is Report.Protected by rules that may have tightened since the set was measured.
func (m *Manager) Protected(id string, now Origin) (string, error) {
	defer m.sets.lock(id)()
	set, err := m.measured(id)
	if err != nil {
		return "", err
	}
	return now.firstProtected(set.Changes), nil
}
