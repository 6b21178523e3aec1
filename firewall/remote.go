package firewall

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"elfbot/tool"
)

// checkRemote decides on the repositories on this machine that git, started in
// dir, would fetch from or push to. Repo is the zero value if dir is in none.
func (in *Inspection) checkRemote(repo repository, dir string, use *tool.PathUse) tool.Decision {
	git := use.Repository
	if !git.Talks {
		return pass
	}
	var addresses []string
	if repo.top != "" && !git.Clones {
		addresses, dir = in.addressesOf(repo, git), repo.top
	}
	written := len(addresses) == 0
	if written {
		addresses = []string{git.Remote}
	}
	decision := pass
	for _, address := range addresses {
		name, local := in.localPath(address, dir)
		if !local {
			continue
		}
		gitDir, open := in.remoteGitDir(name, git.Pushes)
		switch {
		case open:
			git.LocalRemotes = append(git.LocalRemotes, tool.LocalRemote{GitDir: gitDir, Pushed: git.Pushes})
			// A grant for "git push origin" then names the folder too.
			use.OtherRepository = strings.TrimPrefix(use.OtherRepository+", "+gitDir, ", ")
			decision = stricter(decision, in.decide(tool.Ask, tool.RiskMedium, ruleLocalRemote, gitDir, ""))
		case written && !git.OnlyNames:
			decision = stricter(decision, in.checkUse(&tool.PathUse{Path: name, Access: tool.AccessMention}))
		}
	}
	return decision
}

// addressesOf returns the addresses of the remote that git names, or of those that it may choose.
func (f *Firewall) addressesOf(repo repository, git *tool.Repository) (addresses []string) {
	parsed := config.New()
	_ = config.NewDecoder(bytes.NewReader(f.content(f.commonDir(repo) + "/config"))).Decode(parsed) // Git fails on it too.
	name := git.Remote
	if git.Remote == "" {
		head := strings.TrimSpace(string(f.content(repo.gitDir + "/HEAD")))
		branch := parsed.Section("branch").Subsection(strings.TrimPrefix(head, "ref: refs/heads/"))
		usual := parsed.Section("remote").Option("pushdefault")
		name = cmp.Or(branch.Option("pushremote"), usual, branch.Option("remote"), "origin")
	}
	for _, remote := range parsed.Section("remote").Subsections {
		fetchesAny := git.Remote == "" && !git.Pushes
		switch {
		case !fetchesAny && remote.Name != name:
		case git.Pushes && remote.HasOption("pushurl"):
			addresses = append(addresses, remote.OptionAll("pushurl")...)
		default:
			addresses = append(addresses, remote.OptionAll("url")...)
		}
	}
	return addresses
}

// localPath returns the path that an address names, unless it names another machine.
func (f *Firewall) localPath(address, dir string) (string, bool) {
	address = strings.TrimPrefix(address, "file://")
	beforeSlash, _, _ := strings.Cut(address, "/")
	switch {
	case absolute(address):
		return address, true
	case address == "" || strings.Contains(beforeSlash, ":"):
		return "", false
	case strings.HasPrefix(address, "~/"):
		return f.expand(address), f.home != ""
	}
	return dir + "/" + address, true
}

// remoteGitDir finds the git directory at a path, as git does. It is open if it
// lies outside the workspace, and a sandbox can show it without its hooks and its config being changed.
func (in *Inspection) remoteGitDir(name string, pushes bool) (gitDir string, open bool) {
	if !in.shielded || in.malformed(name) != "" {
		return "", false
	}
	for _, suffix := range []string{"/.git", "", ".git/.git", ".git"} {
		gitDir, _ = in.resolve(name + suffix)
		if !in.exists(gitDir+"/HEAD") || !in.isDir(gitDir+"/objects") || !in.isDir(gitDir+"/refs") {
			continue
		}
		level := in.shieldOf(gitDir + "/HEAD").level
		if level == tool.Secret || pushes && level != tool.Unprotected || systemDir(gitDir) != "" {
			return "", false
		}
		// The usual list forbids /home, and with it the workspace's own neighbours.
		forbidden := deepest(gitDir, in.forbidden)
		isForbidden := forbidden != "" && !within(in.workspace, forbidden) && !within(in.home, forbidden)
		return gitDir, !isForbidden && !within(gitDir, in.workspace) && deepest(gitDir, in.roots) == ""
	}
	return "", false
}
