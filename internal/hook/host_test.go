package hook

import (
	"slices"
	"testing"

	"elfbot/internal/team"
)

// A host that the team's list lacks could have its name, and so its grants, taken by a token.
func TestEveryHostIsInTheTeamsList(t *testing.T) {
	if named := []string{ClaudeCode, Codex, Gemini, Cursor}; !slices.Equal(named, team.HookHosts) {
		t.Errorf("the hook knows %q, and the team %q", named, team.HookHosts)
	}
	for _, name := range team.HookHosts {
		if err := CheckHost(name); err != nil {
			t.Error(err)
		}
	}
}
