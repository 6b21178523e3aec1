package rehearsal

import (
	"fmt"
	"path"
	"strings"

	"elfbot/internal/gitbridge"
	"elfbot/internal/nested"
	"elfbot/tool"
)

const maxConfigBytes = megabyte

// gitDirOf returns the outermost .git on a path for which nested.InGit holds.
func gitDirOf(name string) string {
	project, _, _ := strings.Cut("/"+name+"/", "/.git/")
	return path.Join(".", project, ".git")
}

func isHook(name string) bool { return name == gitDirOf(name)+"/hooks/"+path.Base(name) }

func isSampleHook(name string) bool { return isHook(name) && strings.HasSuffix(name, ".sample") }

// isSafeInGit reports whether a protected path that is written in a git
// directory can make git run nothing new. In a repository that the command
// made it sees to that: hooks are made inert, and other settings are dropped.
func (s *scanner) isSafeInGit(c *change, byPath map[string]*change) (bool, error) {
	gitDir := gitDirOf(c.Path)
	whole := byPath[gitDir]
	made := whole != nil && whole.gains() && whole.After.Kind == directory
	origin := s.layer.origin
	switch {
	case origin.protection(nested.Inside(path.Dir(gitDir))) != tool.Unprotected || origin.protection(c.Path) == tool.Secret:
		return false, nil
	case c.onlyTouches():
		return true, nil
	case !made && !s.isReplaced(gitDir, byPath):
		return false, nil
	case c.After.Kind == directory:
		return true, nil
	case c.After.Kind != regular || c.Path == gitDir:
		return false, nil
	case isSampleHook(c.Path) || s.cameWithRepository(c):
		return true, nil
	case isHook(c.Path):
		c.After.Mode &^= 0o111
		s.note(c.Path, "not executable: a command cannot install a hook")
		return true, nil
	case c.Path != gitDir+"/config" || c.After.Size > maxConfigBytes:
		return false, nil
	}
	text, err := s.upper.read(c.Path, maxConfigBytes)
	if err != nil {
		return false, err
	}
	clean, refused, unreadable := gitbridge.Sanitise(string(text), func(string) bool { return false })
	if unreadable != nil || len(refused) == 0 {
		return unreadable == nil, nil
	}
	s.note(c.Path, fmt.Sprintf("written without %q", refused))
	return true, s.rewrite(c, []byte(clean))
}

// cameWithRepository reports whether a file is one that a removed repository
// had in the same place, as after `mv`.
func (s *scanner) cameWithRepository(c *change) bool {
	inside := strings.TrimPrefix(c.Path, gitDirOf(c.Path))
	for i := range s.changes {
		old := &s.changes[i]
		if old.After.Kind == absent && old.Before.Kind == regular && old.Before.Size == c.After.Size &&
			old.Before.isExecutable() == c.After.isExecutable() && old.Path == gitDirOf(old.Path)+inside &&
			s.lower.hash(old.Path, &old.Before) == nil && old.Before.Hash == c.After.Hash {
			return true
		}
	}
	return false
}

// isWholesale reports whether a path in a git directory is judged like any
// other file, since the whole repository is new, or is the session's own.
func (j *judge) isWholesale(c *change) bool {
	gitDir := gitDirOf(c.Path)
	if j.deliberate {
		return false
	}
	if whole := j.byPath[gitDir]; whole != nil && whole.Before.Kind == absent {
		return true
	}
	return j.repositoryProvenance(gitDir) != notMade && (!c.Before.isLeaf() || j.provenance(c) != notMade)
}

func (j *judge) repositoryProvenance(gitDir string) provenance {
	return j.provenance(&change{Path: gitDir, Before: state{Kind: directory}})
}

// isFixture reports whether dir is a repository that this command, or an
// earlier one of the session, made in an ignored place, as test suites do.
func (j *judge) isFixture(dir string) bool {
	fixture, known := j.fixtures[dir]
	if !known {
		gitDir := path.Join(dir, ".git")
		if whole := j.byPath[gitDir]; whole != nil && whole.Before.Kind == absent {
			fixture = dir != "." && !isDependency(dir) && (isCache(dir) || j.ignore.ignores(dir, true))
		} else {
			fixture = j.repositoryProvenance(gitDir) == madeInPassing
		}
		j.fixtures[dir] = fixture
	}
	return fixture
}

// isInFixture reports whether a change is to a plain file of a fixture that holds no one else's work.
func (j *judge) isInFixture(c *change) bool {
	for dir := c.Path; dir != "."; dir = path.Dir(dir) {
		if (dir != c.Path || c.Before.Kind == directory || c.After.Kind == directory) && j.isFixture(dir) {
			return c.After.Kind != symlink && !isAutoloaded(c.Path) && (!c.Before.isLeaf() || j.provenance(c) == madeInPassing)
		}
	}
	return false
}

// classifyWholesale grades a change for which isWholesale holds.
func (j *judge) classifyWholesale(c *change) {
	gitDir := gitDirOf(c.Path)
	switch {
	case c.After.Kind == symlink || c.After.isExecutable() && !isSampleHook(c.Path):
		c.Class = tool.ClassRewrite
	case j.isFixture(path.Dir(gitDir)):
		c.Soft = true
	case c.Before.Kind == absent && j.byPath[gitDir] != nil, c.loses() && j.byPath[gitDir] != nil:
		c.Class = tool.ClassAdditive
	default:
		j.classifyGit(c)
	}
	c.Made = c.After.Kind != absent
}
