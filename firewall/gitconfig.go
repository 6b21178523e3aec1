package firewall

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"elfbot/tool"
)

// maxNesting is how deep submodules, and included config files, are followed.
const maxNesting = 4

// checkLaunchers looks for what makes git start a program even as it only reads.
// The user's own config, outside any repository, is trusted.
func (in *Inspection) checkLaunchers(repo repository, depth int) tool.Decision {
	common := in.commonDir(repo)
	scan := configScan{Firewall: in.Firewall, repo: repo, hooks: common + "/hooks"}
	for _, file := range []string{common + "/config", repo.gitDir + "/config.worktree"} {
		if key := scan.file(file, 0); key != "" {
			return in.decide(tool.Rehearse, tool.RiskMedium, ruleGitLaunches, file, key)
		}
	}
	// Of the hooks, only this one runs for "git status" and "git add".
	if hook := scan.hooks + "/post-index-change"; in.exists(hook) {
		return in.decide(tool.Rehearse, tool.RiskMedium, ruleGitLaunches, scan.hooks, path.Base(hook))
	}
	for _, name := range in.submodules(repo) {
		inner, found := in.repositoryAt(repo.top + "/" + name)
		if !found {
			continue
		}
		if in.entries += maxEntries / 1000; depth == maxNesting || in.entries > maxEntries {
			return in.tooMany(inner.top)
		}
		if decision := in.checkLaunchers(inner, depth+1); decision.Verdict != tool.Allow {
			return decision
		}
	}
	return pass
}

// configScan reads the config files of one repository.
type configScan struct {
	*Firewall
	repo     repository
	hooks    string
	included int
}

// file returns the first key that names a program, or what could not be read.
func (s *configScan) file(name string, depth int) string {
	if !s.exists(name) {
		return ""
	}
	name, _ = s.resolve(name)
	var parsed config.Config
	if s.included++; depth > maxNesting || s.included > maxLinks || config.NewDecoder(bytes.NewReader(s.content(name))).Decode(&parsed) != nil {
		return path.Base(name)
	}
	for _, section := range parsed.Sections {
		options := slices.Clip(section.Options)
		for _, subsection := range section.Subsections {
			options = append(options, subsection.Options...)
		}
		group, _, _ := strings.Cut(strings.ToLower(section.Name), ".")
		for _, option := range options {
			if key := s.option(group+"."+strings.ToLower(option.Key), option.Value, name, depth); key != "" {
				return key
			}
		}
	}
	return ""
}

func (s *configScan) option(key, value, file string, depth int) string {
	if strings.HasPrefix(value, "~/") {
		value = s.expand(value)
	}
	switch key {
	case "include.path", "includeif.path":
		return s.file(s.pointedTo(path.Dir(file), value), depth+1)
	case "core.hookspath":
		s.hooks = s.pointedTo(s.repo.top, value)
		return ""
	case "core.worktree":
		if s.pointedTo(s.repo.gitDir, value) == s.repo.top {
			return ""
		}
		return key
	case "core.fsmonitor", "core.pager", "core.alternaterefscommand", "diff.external", "diff.command", "diff.textconv",
		"filter.clean", "filter.smudge", "filter.process", "gpg.program", "hook.command":
	default:
		if !strings.HasPrefix(key, "pager.") {
			return ""
		}
	}
	if familiarProgram(value) {
		return ""
	}
	return key
}

// familiarProgram knows the values that start nothing, and those that common tools set.
func familiarProgram(value string) bool {
	switch value {
	case "", "true", "false", "yes", "no", "on", "off", "0", "1", "cat", "less", "less -R", "less -FRX", "more", "delta", "gpg", "gpg2", "ssh-keygen",
		"git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs smudge --skip -- %f", "git-lfs filter-process", "git-lfs filter-process --skip",
		`"git-crypt" clean`, `"git-crypt" smudge`, `"git-crypt" diff`:
		return true
	}
	return false
}
