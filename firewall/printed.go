package firewall

import (
	"path"
	"slices"
	"strings"

	"elfbot/tool"
)

// PrintedSecret returns a secret that a git command, already running in a sandbox, could print from
// git's own copies, or "". Named is set if its
// arguments name the secret, which no answer permits.
func (f *Firewall) PrintedSecret(part *tool.Part, run tool.GitRun) (secret string, named bool) {
	at := slices.IndexFunc(part.Paths, func(use tool.PathUse) bool { return use.Repository != nil })
	if at < 0 {
		return "", false
	}
	dir, git := run.Dir, *part.Paths[at].Repository
	repo, found := f.repositoryOf(dir)
	// A repository that a rehearsal has made is not on the disk, and is not the one around it.
	if !found || run.Top != "" && run.Top != repo.top {
		return "", false
	}
	if secret := f.namedSecret(repo, run, &git); secret != "" {
		return f.short(secret), true
	}
	if run.Listed {
		if len(run.Files) == 0 {
			return "", false
		}
		dir, git.Only, git.Except = repo.top, run.Files, nil
	}
	if run.RefsMoved && git.History > tool.HistorySnapshots {
		git.History = tool.HistoryAll
	}
	in := f.Inspect(true)
	in.RedactsCredentials = true
	if git.History == tool.HistorySnapshots {
		if tracked := in.checkTracked(repo, dir, &git); tracked.Verdict != tool.Allow {
			return tracked.Subject, false
		}
	}
	return in.checkHistory(repo, dir, &git).Subject, false
}

// namedSecret finds a secret in an operand such as "HEAD:.env", or in that of git blame.
func (f *Firewall) namedSecret(repo repository, run tool.GitRun, git *tool.Repository) string {
	var names []string
	for _, stored := range git.StoredFiles {
		name, base := stored[strings.LastIndexByte(stored, ':')+1:], repo.top
		if strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../") {
			base = run.Dir
		}
		names = append(names, path.Join(base, name))
	}
	if verb := run.Args[0]; verb == "blame" || verb == "annotate" {
		for _, operand := range run.Args[1:] {
			names = append(names, path.Join(run.Dir, operand))
		}
	}
	for _, name := range names {
		if f.shieldOf(name).level == tool.Secret {
			return name
		}
	}
	return ""
}

// PrintsSecret reports whether a use of a repository could print a secret from its history.
func (f *Firewall) PrintsSecret(use tool.PathUse) bool {
	if use.Repository == nil {
		return false
	}
	dir, _ := f.resolve(use.Path)
	repo, found := f.repositoryOf(dir)
	in := f.Inspect(true)
	return found && in.checkHistory(repo, dir, use.Repository).Verdict != tool.Allow
}
