package firewall

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
)

// ignoreRules are git's, as they hold inside one directory. The zero value ignores nothing.
type ignoreRules struct {
	active   bool
	patterns []gitignore.Pattern
}

// ignoreRulesAbove gathers the rules that reach dir from the directories above it.
func (f *Firewall) ignoreRulesAbove(dir string) ignoreRules {
	repo, found := f.repositoryOf(dir)
	if !found || repo.loose {
		return ignoreRules{}
	}
	if dir == repo.top {
		return ignoreRules{active: true}
	}
	// A search that starts in an ignored directory takes in all of it.
	if rules := f.enter(f.ignoreRulesAbove(path.Dir(dir)), path.Dir(dir)); !rules.ignores(dir, true) {
		return rules
	}
	return ignoreRules{}
}

// enter adds the rules that a directory holds.
func (f *Firewall) enter(rules ignoreRules, dir string) ignoreRules {
	if !rules.active {
		return rules
	}
	// ripgrep's own files can take back what git's ignore.
	for _, name := range []string{"/.ignore", "/.rgignore"} {
		if kind, exists := f.disk.Kind(dir + name); exists && (!kind.IsRegular() || bytes.Contains(f.content(dir+name), []byte("!"))) {
			return ignoreRules{}
		}
	}
	if repo, found := f.repositoryAt(dir); found {
		rules.patterns = parseIgnore(nil, f.content(f.commonDir(repo)+"/info/exclude"), dir)
	}
	rules.patterns = parseIgnore(slices.Clip(rules.patterns), f.content(dir+"/.gitignore"), dir)
	return rules
}

func parseIgnore(patterns []gitignore.Pattern, content []byte, dir string) []gitignore.Pattern {
	for line := range strings.Lines(string(content)) {
		line = strings.TrimRight(line, "\r\n")
		// Readers differ over classes, braces and escapes. Such a line ignores nothing, and takes back all.
		if strings.ContainsAny(line, `[{\`) && line[0] != '#' {
			if line[0] != '!' {
				continue
			}
			line = "!*"
		}
		if strings.TrimSpace(line) != "" && line[0] != '#' {
			patterns = append(patterns, gitignore.ParsePattern(line, strings.Split(dir, "/")))
		}
	}
	return patterns
}

func (r ignoreRules) ignores(name string, isDir bool) bool {
	return len(r.patterns) > 0 && gitignore.NewMatcher(r.patterns).Match(strings.Split(name, "/"), isDir)
}
