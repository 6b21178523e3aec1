// Package firewall decides which paths a call may touch: it knows the
// protected files, the system's directories and the workspace boundary.
package firewall

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/maphash"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"

	"elfbot/tool"
)

// Settings is the [firewall] section. A pattern with no slash inside it matches
// a name at any depth; others start at "/", "~/" or the workspace. A pattern
// that matches a directory covers all that is in it.
type Settings struct {
	// DenyPaths may be neither read nor written.
	DenyPaths []string `toml:"deny_paths"`
	// DenyWritePaths may be read.
	DenyWritePaths []string `toml:"deny_write_paths"`
}

// Validate checks that every pattern is well formed.
func (s Settings) Validate() error {
	if err := validatePatterns("deny_paths", s.DenyPaths); err != nil {
		return err
	}
	return validatePatterns("deny_write_paths", s.DenyWritePaths)
}

func validatePatterns(key string, patterns []string) error {
	for _, pattern := range patterns {
		if strings.TrimSpace(pattern) == "" || otherUsersHome(pattern) || !doublestar.ValidatePattern(filepath.ToSlash(pattern)) {
			return tool.BadField(key, `%q is not a path pattern; write one like "*.pem", "secrets/**" or "~/notes"`, pattern)
		}
	}
	return nil
}

// Layout says where things are. A path in a list may start with "~/", or be
// relative to the workspace.
type Layout struct {
	// Workspace is absolute, and need not exist.
	Workspace string
	Home      string
	// Own holds elfbot's config file and data directory, which nothing opens.
	Own []string
	// Roots are treated as the workspace is.
	Roots     []string
	Forbidden []string
	// Toolchains may be read.
	Toolchains []string
	// Scratch directories may be written without asking.
	Scratch []string
	// Open permits the paths outside the workspace that no other rule denies.
	Open bool
	// NoDotDot refuses every path with a ".." in it.
	NoDotDot bool
	// Disk is the real file system if nil.
	Disk Disk
}

// Firewall checks paths. It is safe for concurrent use.
type Firewall struct {
	disk            Disk
	workspace, home string
	// Each of these holds its paths both as given and with links resolved.
	own, forbidden, toolchains, scratch []string
	roots, spelledRoots                 []string
	deny, denyWrite                     []pattern
	open, noDotDot                      bool
	identity                            string
	// lastIndex saves decoding git's index again while its content stays the same.
	lastIndex atomic.Pointer[gitIndex]
	seed      maphash.Seed
	history   historyMemory
}

// New builds a Firewall.
func New(layout Layout, settings Settings) (*Firewall, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	if !absolute(filepath.ToSlash(layout.Workspace)) {
		return nil, errors.New("the workspace must be an absolute path")
	}
	f := &Firewall{disk: layout.Disk, open: layout.Open, noDotDot: layout.NoDotDot, seed: maphash.MakeSeed()}
	f.history = newHistoryMemory()
	if f.disk == nil {
		f.disk = OS{}
	}
	f.workspace, _ = f.follow("", filepath.ToSlash(layout.Workspace))
	if layout.Home != "" {
		f.home, _ = f.follow("", filepath.ToSlash(layout.Home))
	}
	f.own = f.spellings(layout.Own)
	f.forbidden = f.spellings(layout.Forbidden)
	f.toolchains = f.spellings(layout.Toolchains)
	f.scratch = f.spellings(layout.Scratch)
	for _, root := range layout.Roots {
		if full := f.expand(root); full != "" {
			resolved, _ := f.resolve(full)
			f.roots, f.spelledRoots = append(f.roots, resolved), append(f.spelledRoots, filepath.FromSlash(full))
		}
	}
	f.deny, f.denyWrite = f.compile(settings.DenyPaths), f.compile(settings.DenyWritePaths)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", f.workspace, f.home, f.own, settings.DenyPaths, settings.DenyWritePaths))
	f.identity = hex.EncodeToString(sum[:])
	return f, nil
}

// Identity is equal for firewalls whose Protection gives equal answers.
func (f *Firewall) Identity() string { return f.identity }

// Workspace returns the workspace, with links resolved and forward slashes.
func (f *Firewall) Workspace() string { return f.workspace }

// Roots returns the allowed roots, absolute and with links resolved.
func (f *Firewall) Roots() []string {
	roots := make([]string, len(f.roots))
	for i, root := range f.roots {
		roots[i] = filepath.FromSlash(root)
	}
	return roots
}

// SpelledRoots returns the allowed roots, absolute and with their links as they were given.
func (f *Firewall) SpelledRoots() []string { return f.spelledRoots }

// expand makes a configured path absolute; "" if it needs a home and there is none.
func (f *Firewall) expand(name string) string {
	name = filepath.ToSlash(name)
	switch {
	case name == "~" || strings.HasPrefix(name, "~/"):
		if f.home == "" {
			return ""
		}
		return path.Join(f.home, name[1:])
	case name == "":
		return ""
	case absolute(name):
		return path.Clean(name)
	}
	return path.Join(f.workspace, name)
}

func (f *Firewall) spellings(names []string) []string {
	var all []string
	for _, name := range names {
		if full := f.expand(name); full != "" {
			resolved, _ := f.resolve(full)
			all = append(all, full, resolved)
		}
	}
	return slices.Clip(slices.Compact(all))
}

// pattern is an entry of deny_paths or deny_write_paths, in lower case.
type pattern struct {
	source string
	// dir is the fixed start of an anchored pattern, and glob the rest.
	dir, glob string
}

func (f *Firewall) compile(sources []string) []pattern {
	var patterns []pattern
	for _, source := range sources {
		text := strings.TrimSuffix(strings.TrimSuffix(filepath.ToSlash(source), "**"), "/")
		if !strings.HasSuffix(source, "/**") && !strings.HasSuffix(source, "/") {
			text = filepath.ToSlash(source)
		}
		if name := strings.TrimPrefix(text, "**/"); !strings.ContainsAny(name, "/") && name != "~" && name != "" && !strings.HasSuffix(source, name+"/**") {
			patterns = append(patterns, pattern{source: source, glob: strings.ToLower(name)})
			continue
		}
		dir, glob := doublestar.SplitPattern(text + "/**")
		if strings.HasPrefix(text, "**/") {
			dir = "/"
		}
		for _, spelling := range f.spellings([]string{dir}) {
			patterns = append(patterns, pattern{source: source, dir: strings.ToLower(spelling), glob: strings.ToLower(glob)})
		}
	}
	return patterns
}

// match returns the source of the first pattern that covers a path, of which
// own is the part that name patterns apply to.
func match(patterns []pattern, full, own string) string {
	if len(patterns) == 0 {
		return ""
	}
	full, own = strings.ToLower(full), strings.ToLower(own)
	for _, p := range patterns {
		if p.dir != "" {
			if within(full, p.dir) && doublestar.MatchUnvalidated(p.glob, strings.TrimPrefix(full[len(p.dir):], "/")) {
				return p.source
			}
			continue
		}
		for name := range strings.SplitSeq(own, "/") {
			if name != "" && doublestar.MatchUnvalidated(p.glob, name) {
				return p.source
			}
		}
	}
	return ""
}
