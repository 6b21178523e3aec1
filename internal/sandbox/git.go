package sandbox

import (
	"path/filepath"
	"slices"

	"elfbot/internal/gitbridge"
	"elfbot/internal/hostfile"
	"elfbot/internal/nested"
	"elfbot/internal/realpath"
	"elfbot/tool"
)

// gitFilesVersion changes whenever what User.Files writes does.
const gitFilesVersion = "2"

func (b *box) gitUser(workspace string) *gitbridge.User {
	user, found := b.gitUsers.Get(workspace)
	if !found || user.Stale() {
		user = gitbridge.LoadUser(b.host.Home, workspace)
		b.gitUsers.Add(workspace, user)
	}
	return user
}

// fillGit gives git the user's name, and keeps it from committing a mask.
func (b *box) fillGit(p *plan) error {
	var repositories, hidden []string
	for _, entry := range p.protected {
		if filepath.Base(entry.Path) == ".git" {
			repositories = append(repositories, filepath.Dir(entry.Path))
		}
	}
	for _, entry := range p.protected {
		redacted := b.redacts(p, entry.Path) && !nested.InGit(entry.Path)
		if entry.Protection != tool.Secret && !redacted || !entry.Type.IsRegular() || !p.job.sees(entry.Path) {
			continue
		}
		// The workspace may be about to become a repository.
		for _, top := range append(repositories, p.job.Workspace) {
			if realpath.Within(top, entry.Path) {
				hidden = append(hidden, entry.Path[len(top)+1:])
			}
		}
	}
	user := b.gitUser(p.job.Workspace)
	hidden = slices.Compact(hidden)
	dir := b.state("git", digest(append(hidden, gitFilesVersion, b.name, user.Ignore, gitbridge.Format(user.Settings))...))
	inside := b.share(p, dir, gitInside, true)
	if !hostfile.Exists(filepath.Join(dir, "config")) {
		files := user.Files(inside, hidden)
		for _, name := range []string{"ignore", "attributes", "config"} {
			if err := writeOnce(filepath.Join(dir, name), files[name], 0o444); err != nil {
				return err
			}
		}
	}
	p.env = append(p.env, "GIT_CONFIG_GLOBAL="+inside+"/config", "GIT_CONFIG_NOSYSTEM=1")
	if p.job.GitRemote {
		if err := b.fillGitAuthentication(p, inside+"/config"); err != nil {
			return err
		}
	}
	if b.can.mountsLinks && p.job.direct() && (p.job.GitRemote || runsGit().MatchString(p.job.Command)) {
		return b.draftGitConfigs(p)
	}
	if p.job.direct() && p.job.GitRemote {
		p.after = append(p.after, func() []string { return recordUpstreams(p.job, repositories) })
	}
	return nil
}
