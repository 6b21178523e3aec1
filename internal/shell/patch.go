package shell

import (
	"strings"

	"elfbot/tool"
)

// patch describes Codex's apply_patch by the files that its headers name. Any
// line that Codex could take for a header counts as one.
func (u *toolUse) patch(args *tool.Args) {
	if args.Command == "" {
		u.foreign(args.Foreign)
		return
	}
	u.Text, u.Effect = tool.Patch, tool.EffectWrite
	touch := func(name string, access tool.Access) {
		u.touch(strings.TrimSpace(name), access, nil)
		// Versions differ on whether blanks around a name belong to it.
		if name != strings.TrimSpace(name) {
			u.touch(name, access, nil)
		}
	}
	var updated string
	for line := range strings.Lines(args.Command) {
		header, isHeader := strings.CutPrefix(strings.TrimSpace(line), "*** ")
		if !isHeader {
			continue
		}
		switch kind, name, _ := strings.Cut(header, ": "); kind {
		case "Begin Patch", "End Patch", "End of File":
		case "Add File", "Update File":
			updated = name
			touch(name, tool.AccessWrite)
		case "Move to":
			touch(updated, tool.AccessDelete)
			touch(name, tool.AccessWrite)
		case "Delete File":
			u.Effect = tool.EffectDelete
			touch(name, tool.AccessDelete)
		default:
			// Indented, it is a line of context, such as a rule in Markdown.
			if line[0] != ' ' {
				u.Unknown = "*** " + kind
			}
		}
	}
	if len(u.Paths) == 0 {
		u.Unknown = tool.Patch
	}
}
