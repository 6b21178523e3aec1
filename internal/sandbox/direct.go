package sandbox

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"elfbot/internal/hostfile"
	"elfbot/internal/nested"
	"elfbot/internal/sandbox/watch"
	"elfbot/tool"
)

// protectedFrom lists what is protected from a job at this moment. A direct
// run must be able to replace what installed packages ship, so that is left out.
func (b *box) protectedFrom(job Job) ([]watch.Entry, error) {
	entries, err := b.projects.protected(job.trees(), job.Guard)
	if err != nil || !job.direct() {
		return entries, err
	}
	packaged := func(entry watch.Entry) bool {
		if !nested.InPackage("", filepath.Dir(entry.Path)) || nested.InGit(entry.Path) {
			return false
		}
		dir, owned := job.owner(entry)
		return owned && nested.InPackage(job.Workspace, dir)
	}
	for _, entry := range entries {
		if entry.Protection == tool.Secret && !packaged(entry) {
			if err := b.noteSecret(job, entry); err != nil {
				return nil, err
			}
		}
	}
	return slices.DeleteFunc(entries, func(entry watch.Entry) bool {
		if !packaged(entry) {
			return false
		}
		if entry.Protection != tool.Secret {
			return true
		}
		if !entry.Type.IsRegular() {
			return false
		}
		if !slices.ContainsFunc(b.secretMarks(job, entry), hostfile.Exists) {
			return true
		}
		err = b.noteSecret(job, entry)
		return false
	}), err
}

// secretMarks names the files that say a secret is the user's own. One goes by
// its name and size, so it stays hidden when moved or copied into a package.
func (b *box) secretMarks(job Job, entry watch.Entry) []string {
	marks := []string{b.state("secrets", digest(entry.Path))}
	if info, err := os.Lstat(entry.Path); err == nil {
		marks = append(marks, b.state("secrets", digest(job.Workspace, info.Name(), strconv.FormatInt(info.Size(), 10))))
	}
	return marks
}

func (b *box) noteSecret(job Job, entry watch.Entry) error {
	for _, mark := range b.secretMarks(job, entry) {
		if !hostfile.Exists(mark) {
			if err := writeOnce(mark, "", 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

// removesWorkTrees only chooses between mounting the files that tie a linked
// work tree to its repository, and checking them when the command has ended.
var removesWorkTrees = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\bgit\s.*\bworktree\s+(remove|prune|move|repair)\b`)
})

func tiesWorkTree(entry watch.Entry) bool {
	name := filepath.Base(entry.Path)
	return entry.Type.IsRegular() && entry.Protection != tool.Secret &&
		(name == ".git" || nested.InGit(entry.Path) && (name == "commondir" || name == "gitdir"))
}
