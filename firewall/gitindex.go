package firewall

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/index"
)

// gitIndex is what a repository tracks, by paths relative to its top, sorted.
type gitIndex struct {
	files, submodules []string
	// digest is that of the file from which it was read.
	digest uint64
}

func (i *gitIndex) has(name string) bool {
	if i == nil {
		return false
	}
	_, found := slices.BinarySearch(i.files, name)
	return found
}

// indexOf returns nil if the index is of a kind that cannot be read: split,
// sparse, or of SHA-256 objects.
func (f *Firewall) indexOf(repo repository) *gitIndex {
	name := repo.gitDir + "/index"
	if !f.exists(name) {
		return &gitIndex{}
	}
	return f.decodeIndex(f.content(name))
}

func (f *Firewall) decodeIndex(content []byte) *gitIndex {
	tracked := &gitIndex{digest: maphash.Bytes(f.seed, content)}
	if last := f.lastIndex.Load(); last != nil && last.digest == tracked.digest {
		return last
	}
	var decoded index.Index
	if index.NewDecoder(bytes.NewReader(content)).Decode(&decoded) != nil {
		return nil
	}
	for _, entry := range decoded.Entries {
		if tracked.files = append(tracked.files, entry.Name); entry.Mode == filemode.Submodule {
			tracked.submodules = append(tracked.submodules, entry.Name)
		}
	}
	f.lastIndex.Store(tracked)
	return tracked
}

// submodules lists the repositories that git would enter from this one.
func (f *Firewall) submodules(repo repository) []string {
	const submoduleMode = "\x00\x00\xe0\x00"
	if content := f.content(repo.gitDir + "/index"); bytes.Contains(content, []byte(submoduleMode)) {
		if tracked := f.decodeIndex(content); tracked != nil {
			return tracked.submodules
		}
	}
	return nil
}
