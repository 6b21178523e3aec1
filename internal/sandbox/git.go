package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"elfbot/internal/gitbridge"
	"elfbot/internal/hostfile"
	"elfbot/internal/realpath"
	"elfbot/internal/sandbox/helper"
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
		if entry.Protection != tool.Secret || !entry.Type.IsRegular() || !p.job.sees(entry.Path) {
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
	inside := b.share(p, dir, runDir+"/git", true)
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

// runsGit only chooses between two safe ways to protect .git/config.
var runsGit = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|[^.\w])git\s`) })

// fillGitAuthentication lends the SSH agent and the credential helpers. No key
// and no stored password comes into view.
func (b *box) fillGitAuthentication(p *plan, baseConfig string) error {
	// The state directory's path may be too long for a socket.
	dir, err := os.MkdirTemp("", "elfbot-git")
	if err != nil {
		return err
	}
	dir = resolve(dir)
	p.after = append(p.after, func() []string { _ = hostfile.RemoveAll(dir); return nil })
	stop, err := gitbridge.ServeCredentials(filepath.Join(dir, "credentials"), b.host.Home, p.job.Dir, p.job.Command)
	if err != nil {
		return err
	}
	p.after = append(p.after, func() []string { stop(); return nil })
	inside := b.share(p, dir, runDir+"/auth", false)
	if agent, err := filepath.EvalSymlinks(os.Getenv("SSH_AUTH_SOCK")); err == nil && filepath.IsAbs(agent) {
		p.env = append(p.env, "SSH_AUTH_SOCK="+b.share(p, agent, runDir+"/ssh-agent", false))
	}
	sshConfig, _ := os.ReadFile(filepath.Join(b.host.Home, ".ssh/config"))
	knownHosts, _ := os.ReadFile(filepath.Join(b.host.Home, ".ssh/known_hosts"))
	// In an ssh configuration the first value wins.
	overrides := fmt.Sprintf("UserKnownHostsFile \"%s/known_hosts\"\nBatchMode yes\nIdentitiesOnly no\nIdentityAgent SSH_AUTH_SOCK\nControlPath none\n", inside)
	config := gitbridge.Format([]gitbridge.Setting{
		{Key: "include.path", Value: baseConfig},
		{Key: "core.sshcommand", Value: "ssh -F " + shellQuote(inside+"/ssh_config")},
		{Key: "credential.helper", Value: "cache --socket " + shellQuote(inside+"/credentials")},
	})
	p.env = append(p.env, "GIT_CONFIG_GLOBAL="+inside+"/config")
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "ssh_config"), append([]byte(overrides), sshConfig...), 0o600),
		os.WriteFile(filepath.Join(dir, "known_hosts"), knownHosts, 0o600),
		os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600),
	)
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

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
		name := "config" + strconv.Itoa(i)
		draft := filepath.Join(host, name)
		if err := errors.Join(os.WriteFile(draft, []byte(before), 0o600), os.Symlink(inside+"/"+name, draft+".link")); err != nil {
			return err
		}
		p.mounts[i] = helper.Mount{Source: draft + ".link", Target: file, ReadOnly: true, Mask: true}
		p.after = append(p.after, func() []string { return mergeDraft(file, before, draft, p.job.Command) })
	}
	return nil
}

func mergeDraft(file, before, draft, command string) (notes []string) {
	after, err := hostfile.ReadSmall(draft)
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
