package firewall

import (
	"testing"

	"elfbot/tool"
)

func TestASearchPastItsShareOfEntriesAsks(t *testing.T) {
	workspace := workspaceWith(t, "a/b/c.go")
	for seen, want := range map[int]string{0: "", maxEntries: ruleTooMany} {
		inspection := build(t, Layout{Workspace: workspace}, Settings{}).Inspect(false)
		inspection.entries = seen
		part := tool.Part{Paths: []tool.PathUse{{Path: workspace, Access: tool.AccessRead, Tree: &tool.Tree{}}}}
		if got := inspection.Check(&part); got.Rule != want || (got.Verdict == tool.Ask) != (want != "") {
			t.Errorf("after %d entries: %+v", seen, got)
		}
	}
}
