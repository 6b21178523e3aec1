package tool

import "slices"

// LocalRemote is a repository on this machine, outside the workspace, that git fetches from or pushes to.
type LocalRemote struct {
	// GitDir is absolute, with links resolved.
	GitDir string
	Pushed bool
}

// LocalRemotes lists those of a call, each once.
func (f Facts) LocalRemotes() (remotes []LocalRemote) {
	pushes := slices.ContainsFunc(f.Parts, func(part Part) bool { return part.Network && part.repository().Pushes })
	for _, part := range f.Parts {
		for _, remote := range part.repository().LocalRemotes {
			remote.Pushed = remote.Pushed && pushes
			at := slices.IndexFunc(remotes, func(known LocalRemote) bool { return known.GitDir == remote.GitDir })
			if at < 0 {
				remotes = append(remotes, remote)
			} else if remote.Pushed {
				remotes[at].Pushed = true
			}
		}
	}
	return remotes
}

// OnlyGit reports whether a call runs nothing but git and programs that only read.
func (f Facts) OnlyGit() bool {
	return !slices.ContainsFunc(f.Parts, func(part Part) bool {
		if part.Program == "git" && !part.Local {
			return part.Unknown != "" && part.Construct == ConstructGitConfig // `git -c` can name any program.
		}
		return part.Unknown != "" || part.Effect > EffectEnvironment
	})
}

// NeedsRealRepository reports whether a part changes a repository in a way that cannot be rehearsed.
func (p Part) NeedsRealRepository() bool {
	return p.repository().NeedsRealFiles && (p.Effect == EffectEdit || p.Effect == EffectWrite || p.Effect == EffectChange)
}

func (p Part) repository() Repository {
	for _, use := range p.Paths {
		if use.Repository != nil {
			return *use.Repository
		}
	}
	return Repository{}
}
