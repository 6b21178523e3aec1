package firewall

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
	"strings"

	"elfbot/tool"
)

// checkTree looks below a directory for files that the access must not reach.
func (in *Inspection) checkTree(dir string, use *tool.PathUse) tool.Decision {
	if use.Access.Changes() {
		switch {
		case in.holdsOwn(dir) && len(use.Tree.Only) == 0:
			return in.refuse(ruleOwn, dir, "")
		case strings.EqualFold(path.Base(dir), ".git"):
			return in.refuse(ruleHookSettings, dir, "")
		case slices.Contains(tempDirs, dir) && len(use.Tree.Only) == 0:
			return in.refuse(ruleOutside, dir, "")
		case holdsProtected(dir) && !in.shielded:
			return in.takesIn(dir, dir)
		}
	}
	if in.shielded || use.Access == tool.AccessList && !use.Tree.FollowsLinks || !in.isDir(dir) {
		return pass
	}
	search := treeSearch{in: in, use: use, top: dir}
	return search.below(dir)
}

func (f *Firewall) takesIn(top, found string) tool.Decision {
	return f.decide(tool.Ask, tool.RiskMedium, ruleTakesIn, top, f.short(found))
}

// list reads a directory, unless the call has used up its share of entries.
func (in *Inspection) list(dir string) ([]fs.DirEntry, bool) {
	if in.entries > maxEntries {
		return nil, false
	}
	// What elfbot cannot list, a call made by the same user cannot either.
	entries, _ := in.disk.ReadDir(dir)
	in.entries += len(entries) + 1
	return entries, true
}

func (f *Firewall) tooMany(top string) tool.Decision {
	return f.decide(tool.Ask, tool.RiskLow, ruleTooMany, top, "")
}

type treeSearch struct {
	in  *Inspection
	use *tool.PathUse
	top string
	// linked holds the directories that were entered through a link.
	linked map[string]bool
	index  []byte
}

func (s *treeSearch) below(dir string) tool.Decision {
	entries, ok := s.in.list(dir)
	if !ok {
		return s.in.tooMany(s.top)
	}
	tree := s.use.Tree
	for _, entry := range entries {
		name := entry.Name()
		if tree.SkipsHidden && name[0] == '.' && (entry.IsDir() || len(tree.Only) == 0) ||
			entry.IsDir() && (matchesAny(tree.SkipDirs, name) || name == "objects" && path.Base(dir) == ".git") {
			continue
		}
		full := strings.TrimSuffix(dir, "/") + "/" + name
		if decision := s.entry(full, entry.Type()); decision.Verdict != tool.Allow {
			return decision
		}
	}
	return pass
}

func (s *treeSearch) entry(full string, kind fs.FileMode) tool.Decision {
	tree := s.use.Tree
	name := path.Base(full)
	wanted := (len(tree.Only) == 0 || matchesAny(tree.Only, name)) && !matchesAny(tree.Except, name)
	if wanted && tree.Split && strings.ContainsAny(s.in.short(full), " \t\n'\"\\") {
		return s.in.unclear(full)
	}
	if kind&fs.ModeSymlink != 0 && tree.FollowsLinks {
		probe := *s.use
		target, decision := s.in.checkPath(full, &probe)
		isDir := s.in.isDir(target)
		if decision.Verdict == tool.Deny && (wanted || isDir) {
			return s.in.takesIn(s.top, full)
		}
		if !isDir || s.linked[target] {
			return pass
		}
		if s.linked == nil {
			s.linked = map[string]bool{}
		}
		s.linked[target] = true
		return s.below(target)
	}
	if kind.IsDir() {
		return s.below(full)
	}
	if wanted && s.closed(full) && (!tree.Tracked || s.tracked(full)) {
		return s.in.takesIn(s.top, full)
	}
	return pass
}

func (s *treeSearch) closed(name string) bool {
	_, rule, _ := s.in.locate(name, name, s.use.Access)
	return rule != "" || s.in.checkShield(name, s.use.Access).Verdict == tool.Deny
}

// tracked reports whether git's index may hold a file. In doubt it does.
func (s *treeSearch) tracked(name string) bool {
	if s.index == nil {
		s.index, _ = s.in.disk.ReadFile(s.in.workspace + "/.git/index")
	}
	// Versions 2 and 3 of the index spell each path out, unless it is split in two files.
	plain := len(s.index) > 8 && (s.index[7] == 2 || s.index[7] == 3) && !bytes.Contains(s.index, []byte("link\x00"))
	if !plain || !within(name, s.in.workspace) {
		return true
	}
	for dir := path.Dir(name); len(dir) > len(s.in.workspace); dir = path.Dir(dir) {
		if s.in.exists(dir + "/.git") {
			return true
		}
	}
	return bytes.Contains(s.index, []byte(s.in.short(name)+"\x00"))
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, name) })
}
