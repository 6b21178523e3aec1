package sandbox

import (
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"elfbot/internal/hostfile"
	"elfbot/internal/nested"
	"elfbot/internal/sandbox/watch"
	"elfbot/tool"
)

// removesWorkTrees only chooses between mounting the files that tie a linked
// work tree to its repository, and checking them when the command has ended.
var removesWorkTrees = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\bgit\s.*\bworktree\s+(remove|prune|move|repair)\b`)
})

// tiesWorkTree reports whether an entry links a work tree or a submodule with its repository.
func tiesWorkTree(entry watch.Entry) bool {
	name := filepath.Base(entry.Path)
	return entry.Type.IsRegular() && entry.Protection != tool.Secret &&
		(name == ".git" || nested.InGit(entry.Path) && (name == "commondir" || name == "gitdir"))
}

// isSoundTie reports whether a file for which tiesWorkTree holds leads git to a protected place.
func isSoundTie(path string) bool {
	text, _ := hostfile.ReadSmall(path)
	switch filepath.Base(path) {
	case "gitdir":
		return true
	case "commondir":
		return text == "../..\n" && filepath.Base(filepath.Dir(filepath.Dir(path))) == "worktrees"
	}
	target, found := strings.CutPrefix(strings.TrimSpace(text), "gitdir: ")
	if !filepath.IsAbs(target) {
		target = filepath.Dir(path) + "/" + target
	}
	target, err := filepath.EvalSymlinks(target)
	return found && err == nil && protection(nil, target+"/config") == tool.WriteProtected
}
