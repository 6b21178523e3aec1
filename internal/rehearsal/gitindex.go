package rehearsal

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/go-git/go-git/v5/plumbing/format/index"
	lru "github.com/hashicorp/golang-lru/v2"
)

func decodeIndex(file *os.File) (*index.Index, error) {
	defer file.Close()
	decoded := &index.Index{}
	return decoded, index.NewDecoder(bufio.NewReader(file)).Decode(decoded)
}

// staged identifies what a git index stages, leaving out the file times that
// any git command may refresh. It returns "" for an index that it cannot read.
func (t *tree) staged(name string) string {
	file, err := t.open(name)
	if err != nil {
		return ""
	}
	decoded, err := decodeIndex(file)
	if err != nil {
		return ""
	}
	sum := sha256.New()
	for _, entry := range decoded.Entries {
		fmt.Fprintln(sum, len(entry.Name), entry.Name, entry.Mode, entry.Hash, entry.Stage, entry.SkipWorktree, entry.IntentToAdd)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// trackedFiles caches the names in a few git indexes, which grow with the workspace.
type trackedFiles struct {
	indexes *lru.Cache[indexVersion, map[string]bool]
}

type indexVersion struct {
	path  string
	stamp stamp
}

func newTrackedFiles() *trackedFiles {
	indexes, _ := lru.New[indexVersion, map[string]bool](4) // It fails only for a size below 1.
	return &trackedFiles{indexes: indexes}
}

// has reports whether an index lists name. One that cannot be read may list anything.
func (t *trackedFiles) has(indexPath, name string) bool {
	info, err := os.Lstat(indexPath)
	if err != nil || !info.Mode().IsRegular() {
		return !errors.Is(err, fs.ErrNotExist)
	}
	version := indexVersion{path: indexPath}
	version.stamp, _ = identify(info)
	names, cached := t.indexes.Get(version)
	if !cached {
		names = readNames(indexPath)
		t.indexes.Add(version, names)
	}
	return names == nil || names[name]
}

func readNames(indexPath string) map[string]bool {
	file, err := os.Open(indexPath)
	if err != nil {
		return nil
	}
	decoded, err := decodeIndex(file)
	if err != nil {
		return nil
	}
	names := make(map[string]bool, len(decoded.Entries))
	for _, entry := range decoded.Entries {
		names[entry.Name] = true
	}
	return names
}
