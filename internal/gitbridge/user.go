package gitbridge

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// carried are the user's settings that hold no secret and name no program.
const carried = `user.name user.email author.name author.email committer.name committer.email
	init.defaultbranch core.autocrlf core.eol core.safecrlf core.quotepath safe.directory
	pull.rebase pull.ff push.default push.autosetupremote push.followtags fetch.prune
	merge.ff merge.conflictstyle rebase.autostash rebase.autosquash branch.autosetupmerge branch.autosetuprebase
	url.*.insteadof url.*.pushinsteadof credential.*.username credential.usehttppath credential.*.usehttppath
	filter.*.required filter.*.clean filter.*.smudge filter.*.process`

// User is the part of a user's git configuration that a sandbox may see.
type User struct {
	Settings []Setting
	// Ignore is the user's own list of ignored files.
	Ignore string
	files  []string
	stamp  string
}

// LoadUser reads the configuration that applies in dir. Without git it is empty.
func LoadUser(home, dir string) *User {
	configHome := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	ignore := filepath.Join(configHome, "git/ignore")
	u := &User{files: []string{filepath.Join(home, ".gitconfig"), filepath.Join(configHome, "git/config")}}
	began := time.Now()
	listing, _ := git(context.Background(), home, dir, "", "config", "--list", "-z", "--show-scope", "--show-origin")
	for record := range slices.Chunk(strings.Split(listing, "\x00"), 3) {
		if len(record) < 3 || record[0] != "global" && record[0] != "system" {
			continue
		}
		if file := strings.TrimPrefix(record[1], "file:"); !slices.Contains(u.files, file) {
			u.files = append(u.files, file)
		}
		switch s := parseSetting(record[2]); {
		case s.Key == "core.excludesfile":
			if ignore = s.Value; strings.HasPrefix(ignore, "~/") {
				ignore = filepath.Join(home, ignore[2:])
			}
		case s.carried():
			u.Settings = append(u.Settings, s)
		}
	}
	text, _ := os.ReadFile(ignore)
	u.Ignore, u.files = string(text), append(u.files, ignore)
	u.stamp = u.currentStamp()
	if slices.ContainsFunc(u.files, func(file string) bool { return changedSince(file, began) }) {
		u.stamp = "unsettled" // git may have read it before the change, or halfway through
	}
	return u
}

func changedSince(file string, moment time.Time) bool {
	const clockTick = 20 * time.Millisecond // file times lag the clock by up to one
	info, err := os.Stat(file)
	return err == nil && info.ModTime().After(moment.Add(-clockTick)) && !info.ModTime().After(time.Now())
}

func (s Setting) carried() bool {
	section, subsection, _ := s.split()
	if address, err := url.Parse(subsection); err == nil && address.User != nil && address.Scheme != "ssh" {
		return false // a token
	}
	// Without its filter, a large file would be committed whole.
	return slices.Contains(strings.Fields(carried), s.pattern()) && (section != "filter" || subsection == "lfs")
}

// Stale reports whether a file that u was read from has changed.
func (u *User) Stale() bool { return u.stamp != u.currentStamp() }

func (u *User) currentStamp() string {
	var stamp []byte
	for _, file := range u.files {
		if info, err := os.Stat(file); err == nil {
			stamp = fmt.Append(stamp, file, info.ModTime().UnixNano(), info.Size())
		}
	}
	return string(stamp)
}

// Files returns the configuration for a sandbox, by file name, to be shown
// there in dir. Hidden lists the blanked files, each relative to its
// repository: git ignores the untracked ones, and takes the content of the
// tracked ones from its index, so that a blank is never committed.
func (u *User) Files(dir string, hidden []string) map[string]string {
	ignore := []byte(u.Ignore + "\n")
	var attributes, byName []byte
	for _, path := range hidden {
		pattern := strings.Map(func(r rune) rune {
			if r <= ' ' || strings.ContainsRune(`*[\"`, r) {
				return '?'
			}
			return r
		}, filepath.ToSlash(path))
		ignore = fmt.Appendf(ignore, "/%s\n", pattern)
		attributes = fmt.Appendf(attributes, "/%s filter=elfbot-hidden\n", pattern)
		byName = fmt.Appendf(byName, "%s filter=elfbot-moved\n", pattern[strings.LastIndexByte(pattern, '/')+1:])
	}
	config := Format(append(slices.Clone(u.Settings),
		Setting{"core.excludesfile", dir + "/ignore"},
		Setting{"core.attributesfile", dir + "/attributes"},
		Setting{"filter.elfbot-hidden.clean", "git cat-file blob :%f"},
		Setting{"filter.elfbot-hidden.smudge", "cat"},
		Setting{"filter.elfbot-hidden.required", "true"},
		// The command may have moved or copied a blank; any other file of that name passes.
		Setting{"filter.elfbot-moved.clean", `t=$(mktemp) && trap 'rm "$t"' EXIT && cat >"$t" && ` +
			`if [ -s "$t" ] && [ "$(tr -d '\n' <"$t" | wc -c)" -eq 0 ]; then git cat-file blob :%f; else cat "$t"; fi`},
		Setting{"filter.elfbot-moved.smudge", "cat"},
		Setting{"filter.elfbot-moved.required", "true"},
	))
	return map[string]string{"config": config, "ignore": string(ignore), "attributes": string(byName) + string(attributes)}
}
