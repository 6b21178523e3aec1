package firewall

import (
	"io/fs"
	"path"

	"elfbot/tool"
)

// findOverwritten fills in the first file whose content a write would discard.
func (in *Inspection) findOverwritten(use *tool.PathUse) {
	if use.Replaces == nil || use.Unresolved || use.Zone != tool.ZoneWorkspace && use.Zone != tool.ZoneRoot {
		return
	}
	how := use.Replaces
	compare := func(source, destination string) tool.Decision {
		if use.Overwritten == "" {
			use.Overwritten = in.short(in.overwritten(source, destination, how))
		}
		if how.Moves {
			in.noteMove(destination)
		}
		return pass
	}
	var search tool.Decision
	switch {
	case use.Tree != nil && how.Source == "":
		// The path is where a search starts, and each file that it finds is replaced.
		use.Overwritten = in.short(use.Path)
		return
	case use.Glob:
		search = in.eachMatch(use.Path, use, func(destination string) tool.Decision { return compare("", destination) })
	case how.SourceGlob:
		search = in.eachMatch(how.Source, use, func(source string) tool.Decision {
			switch {
			case !in.exists(source):
				return pass
			case how.Into || in.leadsToDir(use.Path):
				return compare(source, use.Path+"/"+path.Base(source))
			}
			return compare(source, use.Path)
		})
	default:
		search = compare(how.Source, use.Path)
	}
	if search.Verdict != tool.Allow && use.Overwritten == "" {
		use.Overwritten = in.short(use.Path)
	}
}

// overwritten returns a file with content that source would replace, once it
// is at destination. The source is "" if it is no file.
func (in *Inspection) overwritten(source, destination string, how *tool.Replacement) string {
	if kind, _ := in.disk.Kind(destination); kind&fs.ModeSymlink != 0 && how.Unlinks {
		return ""
	}
	resolved, _ := in.resolve(destination)
	kind, exists := in.disk.Kind(resolved)
	switch {
	case !exists:
		// What an earlier part moved there exists nowhere else.
		if in.movedTo[resolved] {
			return resolved
		}
		return ""
	case kind.IsRegular() && !in.isEmpty(resolved):
		return resolved
	case !kind.IsDir() || how.Unlinks || source == "":
		// Only a copy merges one directory into another.
		return ""
	case !in.exists(source):
		// An earlier part may make it, with any files in it.
		return resolved
	}
	entries, ok := in.list(source)
	if !ok {
		return resolved
	}
	for _, entry := range entries {
		if found := in.overwritten(source+"/"+entry.Name(), resolved+"/"+entry.Name(), how); found != "" {
			return found
		}
	}
	return ""
}

func (in *Inspection) noteMove(destination string) {
	if in.movedTo == nil {
		in.movedTo = map[string]bool{}
	}
	resolved, _ := in.resolve(destination)
	in.movedTo[resolved] = true
}

func (f *Firewall) leadsToDir(name string) bool {
	resolved, _ := f.resolve(name)
	return f.isDir(resolved)
}

func (f *Firewall) isEmpty(name string) bool {
	info := f.stat(name)
	return info != nil && info.Size() == 0
}
