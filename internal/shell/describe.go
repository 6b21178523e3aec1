// Package shell finds out what a call would do: which programs run, which paths
// they touch, and whether they need the network. It gives facts, never verdicts,
// and what it cannot resolve it reports as unknown.
package shell

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"elfbot/tool"
)

// WebFetch is the foreign tool whose "url" argument names a host.
const WebFetch = "WebFetch"

// Place is where a call is made. Its paths are absolute, with forward slashes.
type Place struct {
	Workspace, Home string
	// Kind returns the type bits of a file, without following a final link.
	Kind func(path string) (kind fs.FileMode, exists bool)
}

// Abs makes a configured path absolute and clean.
func (p *Place) Abs(name string) string { return path.Clean(join(p.Workspace, p.expandHome(name))) }

// Short writes a path in the workspace relative to it.
func (p *Place) Short(name string) string { return strings.TrimPrefix(name, p.Workspace+"/") }

func (p *Place) expandHome(name string) string {
	if p.Home != "" && (name == "~" || strings.HasPrefix(name, "~/")) {
		return p.Home + name[1:]
	}
	return name
}

// IsDevice reports whether a path lies in /dev.
func IsDevice(name string) bool { return strings.HasPrefix(name, "/dev/") }

// Describe returns the facts about a call.
func Describe(call *tool.Call, place *Place) tool.Facts {
	dir := place.Workspace
	if call.Cwd != "" {
		dir = place.Abs(filepath.ToSlash(call.Cwd))
	}
	if call.Tool == tool.Bash {
		return analyse(call.Args.Command, dir, place)
	}
	use := toolUse{place: place, dir: dir, Part: tool.Part{Program: call.Tool, Effect: tool.EffectRead}}
	args := &call.Args
	use.Text = call.Tool + " " + cmp.Or(args.Path, args.Pattern, ".")
	switch call.Tool {
	case tool.Read:
		use.touch(args.Path, tool.AccessRead, nil)
	case tool.Write, tool.Edit:
		use.Effect = tool.EffectWrite
		use.touch(args.Path, tool.AccessWrite, nil)
	case tool.ListDir:
		use.touch(args.Path, tool.AccessList, nil)
	case tool.Grep:
		use.touch(args.Path, tool.AccessRead, searchedTree(args))
	case tool.Glob:
		use.glob(args.Path, args.Pattern)
	case tool.Patch:
		use.patch(args)
	default:
		use.foreign(args.Foreign)
	}
	return tool.Facts{Parts: []tool.Part{use.Part}}
}

// toolUse builds the one part of a tool other than Bash. A tool that changes
// several files sets EffectWrite, or EffectDelete if it removes any, and touches each.
type toolUse struct {
	tool.Part
	place *Place
	dir   string
}

func (u *toolUse) touch(name string, access tool.Access, tree *tool.Tree) {
	name = u.place.expandHome(filepath.ToSlash(name))
	use := tool.PathUse{Path: name, Access: access, Tree: tree}
	if strings.HasPrefix(name, "~") && !strings.HasPrefix(name, "~$") {
		use.Unresolved = true
	} else {
		use.Path = join(u.dir, name)
	}
	u.Paths = append(u.Paths, use)
	// Some agents resolve ".." before links, and the kernel does so after.
	if strings.Contains(name, "..") && path.Clean(use.Path) != use.Path {
		use.Path = path.Clean(use.Path)
		u.Paths = append(u.Paths, use)
	}
}

// glob touches the directory at which the fixed start of a pattern points.
func (u *toolUse) glob(dir, pattern string) {
	u.touch(dir, tool.AccessList, nil)
	fixed, rest := pattern, ""
	if wild := strings.IndexAny(pattern, "*?[{"); wild >= 0 {
		fixed, _ = path.Split(pattern[:wild])
		rest = pattern[len(fixed):]
	}
	if strings.Contains(rest, "..") || strings.Contains(rest, "{/") || strings.Contains(rest, ",/") {
		u.Unknown = pattern
	}
	if fixed != "" && dir != "" && !isAbsolute(fixed) && fixed[0] != '~' {
		fixed = dir + "/" + fixed
	}
	if fixed != "" {
		u.touch(fixed, tool.AccessList, nil)
	}
}

// foreign describes a tool that elfbot does not run, by its top-level arguments.
func (u *toolUse) foreign(raw json.RawMessage) {
	u.Text, u.Effect = u.Program, tool.EffectForeign
	var fields map[string]json.RawMessage
	if len(raw) > 0 && json.Unmarshal(raw, &fields) != nil {
		u.Unknown = u.Program
		return
	}
	if u.Program == WebFetch {
		u.fetch(texts(fields["url"]))
		return
	}
	editor := u.Program == "MultiEdit" || u.Program == "NotebookEdit"
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !isPathKey(key) {
			continue
		}
		for _, name := range texts(fields[key]) {
			if editor {
				u.Effect = tool.EffectWrite
				u.touch(name, tool.AccessWrite, nil)
			} else {
				u.touch(name, tool.AccessMention, nil)
			}
		}
	}
	for i := range u.Paths {
		u.Paths[i].MayChange = namesChange(u.Program)
	}
}

func (u *toolUse) fetch(addresses []string) {
	if len(addresses) == 1 {
		address, err := url.Parse(addresses[0])
		if err == nil && address.Scheme == "file" {
			u.touch(address.Path, tool.AccessRead, nil)
		}
		// Parsers disagree about the host of a URL with a user or a backslash in it.
		if err == nil && (address.Scheme == "https" || address.Scheme == "http") && address.Host != "" && address.User == nil && !strings.Contains(addresses[0], `\`) {
			u.Remote, u.Network = strings.ToLower(address.Host), true
			u.Text += " " + addresses[0]
			return
		}
	}
	u.Unknown = "url"
}

// texts reads a JSON string, or a list of them.
func texts(raw json.RawMessage) []string {
	var one string
	if json.Unmarshal(raw, &one) == nil && one != "" {
		return []string{one}
	}
	var many []string
	_ = json.Unmarshal(raw, &many) // any other value names no path
	return many
}

func isPathKey(key string) bool {
	key = strings.TrimSuffix(strings.ToLower(key), "s")
	return strings.HasSuffix(key, "path") || slices.Contains([]string{"file", "filename", "dir", "directory", "source", "destination"}, key)
}

func namesChange(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"write", "edit", "move", "delete", "create", "patch"}, func(verb string) bool { return strings.Contains(name, verb) })
}

func hasDrive(name string) bool {
	return len(name) > 2 && name[1] == ':' && (name[2] == '/' || name[2] == '\\') && 'a' <= name[0]|0x20 && name[0]|0x20 <= 'z'
}

func isAbsolute(name string) bool { return strings.HasPrefix(name, "/") || hasDrive(name) }

// join puts a path in a directory, and keeps any "..".
func join(dir, name string) string {
	switch {
	case hasDrive(name):
		return strings.ReplaceAll(name, `\`, "/")
	case runtime.GOOS == "windows" && len(name) > 2 && name[0] == '/' && name[2] == '/':
		// Git Bash writes C:\ as /c/.
		return name[1:2] + ":" + name[2:]
	case isAbsolute(name):
		return name
	}
	for strings.HasPrefix(name, "./") {
		name = strings.TrimLeft(name[2:], "/")
	}
	if name == "" || name == "." {
		return dir
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}
