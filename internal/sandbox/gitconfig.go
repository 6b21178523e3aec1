package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"elfbot/internal/credential"
	"elfbot/internal/gitbridge"
	"elfbot/internal/hostfile"
	"elfbot/internal/realpath"
	"elfbot/internal/sandbox/helper"
)

// runsGit only chooses between two safe ways to protect .git/config.
var runsGit = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|[^.\w])git\s`) })

// draftGitConfigs covers each .git/config with a link to a copy. Git follows
// the link when it rewrites the file, and afterwards the harmless changes,
// such as those of `push -u`, are made to the real one.
func (b *box) draftGitConfigs(p *plan) error {
	for i := range p.mounts {
		file := p.mounts[i].Target
		if !p.mounts[i].Mask || p.mounts[i].Kind != helper.Rebind || !strings.HasSuffix(file, "/.git/config") {
			continue
		}
		before, err := hostfile.ReadSmall(file)
		if err != nil {
			continue
		}
		host, inside, err := b.scratch(p)
		if err != nil {
			return err
		}
		shown := before
		if b.redacts(p, file) {
			shown = credential.Redact(before)
		}
		name := "config" + strconv.Itoa(i)
		draft := filepath.Join(host, name)
		if err := errors.Join(os.WriteFile(draft, []byte(shown), 0o600), os.Symlink(inside+"/"+name, draft+".link")); err != nil {
			return err
		}
		p.mounts[i] = helper.Mount{Source: draft + ".link", Target: file, ReadOnly: true, Mask: true}
		p.after = append(p.after, func() []string { return mergeDraft(file, before, draft, p.job.Command) })
	}
	return nil
}

func mergeDraft(file, before, draft, command string) (notes []string) {
	after, err := hostfile.ReadSmall(draft)
	after = credential.Restore(after, before)
	if err == nil && after == before {
		return nil
	}
	if err == nil && !isReal(file) {
		err = errors.New("the repository has moved")
	}
	var refused []string
	if err == nil {
		refused, err = gitbridge.Merge(file, before, after, command)
	}
	if len(refused) > 0 {
		notes = append(notes, fmt.Sprintf("%s is protected, and kept its own %q; ask a person to change that", file, refused))
	}
	if err != nil {
		notes = append(notes, fmt.Sprintf("the changes to %s were not kept: %v", file, err))
	}
	return notes
}

// recordUpstreams completes `git push -u` where .git/config was read-only.
func recordUpstreams(job Job, repositories []string) []string {
	var innermost string
	for _, top := range repositories {
		if realpath.Within(top, job.Dir) && len(top) > len(innermost) {
			innermost = top
		}
	}
	gitDir := filepath.Join(innermost, ".git")
	if !job.sees(gitDir) || !isReal(gitDir) {
		return nil
	}
	if branches := gitbridge.RecordUpstreams(gitDir, job.Command); len(branches) > 0 {
		return []string{fmt.Sprintf("git could not write its protected configuration, so elfbot set the upstream of %q", branches)}
	}
	return nil
}
