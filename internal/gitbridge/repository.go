package gitbridge

import (
	"context"
	"slices"
	"strings"
)

// inert are the settings of a repository that make git run nothing, and
// reach nowhere new.
const inert = `branch.*.remote branch.*.pushremote branch.*.merge branch.*.rebase branch.*.description
	remote.*.fetch remote.*.tagopt remote.*.promisor remote.*.partialclonefilter submodule.*.active submodule.active
	user.name user.email pull.rebase pull.ff push.default push.autosetupremote fetch.prune
	core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase
	core.precomposeunicode core.symlinks core.autocrlf core.eol core.sparsecheckout core.sparsecheckoutcone
	extensions.objectformat extensions.refstorage extensions.worktreeconfig lfs.repositoryformatversion`

// harmless reports whether a command may leave s in a repository. An address
// must pass shown, since it decides where later pushes go.
func (s Setting) harmless(shown func(address string) bool) bool {
	plain := !strings.HasPrefix(s.Value, "-") && !strings.HasPrefix(s.Value, "ext::")
	switch s.pattern() {
	case "remote.*.url", "remote.*.pushurl":
		return plain && shown(s.Value)
	case "submodule.*.url":
		return plain
	case "branch.*.remote", "branch.*.pushremote":
		return plain && (!strings.ContainsAny(s.Value, ":/") || shown(s.Value))
	}
	return slices.Contains(strings.Fields(inert), s.pattern())
}

// Merge applies to the configuration at file the harmless differences between
// before and after, and returns the keys that it left out. Command is the
// text that was approved.
func Merge(file, before, after, command string) (refused []string, err error) {
	old, err := parse(before)
	if err != nil {
		return nil, err
	}
	changed, err := parse(after)
	if err != nil {
		return nil, err
	}
	shown := func(address string) bool {
		return hasWord(command, address) ||
			slices.ContainsFunc(old, func(s Setting) bool { return s.Value == address && strings.HasSuffix(s.Key, "url") })
	}
	was, is := byKey(old), byKey(changed)
	done := map[string]bool{}
	for _, s := range slices.Concat(changed, old) {
		if done[s.Key] || slices.Equal(was[s.Key], is[s.Key]) {
			continue
		}
		done[s.Key] = true
		unsafe := func(s Setting) bool { return !s.harmless(shown) }
		if unsafe(s) || slices.ContainsFunc(is[s.Key], unsafe) {
			refused = append(refused, s.Key)
		} else if err := replace(file, s.Key, is[s.Key]); err != nil {
			return refused, err
		}
	}
	return refused, nil
}

// hasWord reports whether word stands whole in command: the beginning of an
// address may name another host.
func hasWord(command, word string) bool {
	spaced := strings.NewReplacer(`"`, " ", "'", " ", ";", " ", "&", " ", "|", " ", "(", " ", ")", " ", "\t", " ", "\n", " ")
	return word != "" && strings.Contains(" "+spaced.Replace(command)+" ", " "+word+" ")
}

func byKey(settings []Setting) map[string][]Setting {
	grouped := map[string][]Setting{}
	for _, s := range settings {
		grouped[s.Key] = append(grouped[s.Key], s)
	}
	return grouped
}

// replace goes through git, which locks the file and keeps its comments.
func replace(file, key string, values []Setting) error {
	config := func(args ...string) error {
		_, err := git(context.Background(), "", "/", "", append([]string{"config", "--file", file}, args...)...)
		return err
	}
	if len(values) == 0 {
		return config("--unset-all", "--", key)
	}
	for action := "--replace-all"; len(values) > 0; action, values = "--add", values[1:] {
		if err := config(action, "--", key, values[0].Value); err != nil {
			return err
		}
	}
	return nil
}

// Sanitise returns a new repository's configuration without the keys that are
// not harmless, and those keys. A submodule names its work tree, to which a
// checkout writes, by a relative path; it stays if mayWrite accepts that.
func Sanitise(text string, mayWrite func(workTree string) bool) (clean string, refused []string, err error) {
	settings, err := parse(text)
	settings = slices.DeleteFunc(settings, func(s Setting) bool {
		isSubmodule := s.Key == "core.worktree" && strings.HasPrefix(s.Value, "../../../")
		if s.harmless(func(string) bool { return true }) || isSubmodule && mayWrite(s.Value) {
			return false
		}
		refused = append(refused, s.Key)
		return true
	})
	return Format(settings), refused, err
}
