package rehearsal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"
)

// temporaries names, for each path that gets new content, the file that holds
// it until the commit. That lies in the nearest directory that neither comes
// nor goes, and so on the right file system.
func (x *transaction) temporaries() map[string]string {
	byPath := indexByPath(x.set.Changes)
	names := map[string]string{}
	for _, c := range x.set.Changes {
		if !c.writes() {
			continue
		}
		dir := path.Dir(c.Path)
		for byPath[dir] != nil && byPath[dir].gains() {
			dir = path.Dir(dir)
		}
		names[c.Path] = path.Join(dir, ".elfbot-"+shortHash(x.id+"/"+c.Path))
	}
	return names
}

func (x *transaction) writeTemporaries(content source, later *flush) error {
	if err := x.unlock(); err != nil {
		return err
	}
	temporaries := x.temporaries()
	var written []string
	for i := range x.set.Changes {
		c := &x.set.Changes[i]
		if !c.writes() {
			continue
		}
		name := temporaries[c.Path]
		dir, err := x.tree.dir(path.Dir(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue // Someone else removed it, which a later check finds.
		}
		if err == nil {
			err = writeTemporary(dir, path.Base(name), c, content)
		}
		if err != nil {
			return fmt.Errorf("write %s: %w", c.Path, err)
		}
		written = append(written, name, path.Dir(name))
		x.manager.reached("temporary written")
	}
	if later == nil {
		return nil
	}
	return x.tree.flushLater(later, written)
}

func writeTemporary(dir *os.Root, name string, c *change, content source) error {
	if c.After.Kind == symlink {
		return dir.Symlink(c.After.Target, name)
	}
	from, err := content(c)
	if err != nil {
		return err
	}
	defer from.Close()
	file, err := dir.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	hash, err := copyHashed(file, io.LimitReader(from, c.After.Size))
	if err == nil && hash != c.After.Hash {
		err = errors.New("the stored content is not the one that was measured")
	}
	mode := c.After.Mode
	// Only root can give a file away; for anyone else it becomes theirs, as with most editors.
	if who := c.After.Owner; who.Known && file.Chown(who.UID, who.GID) != nil {
		mode &^= fs.ModeSetuid | fs.ModeSetgid
	}
	if err := errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	return setModified(dir, name, c.After)
}

func setModified(dir *os.Root, name string, s state) error {
	if s.Modified == 0 {
		return nil
	}
	return dir.Chtimes(name, time.Time{}, time.Unix(0, s.Modified))
}

func (x *transaction) removeTemporaries() error {
	temporaries := x.temporaries()
	for _, c := range x.set.Changes {
		if name, ok := temporaries[c.Path]; ok {
			if err := ignoreMissing(x.tree.at(name, (*os.Root).Remove)); err != nil {
				return err
			}
		}
	}
	return nil
}

// unlock lets the owner write in the read-only directories that the command got into.
func (x *transaction) unlock() error {
	return x.remodeLocked(func(mode fs.FileMode) fs.FileMode { return mode | ownerAccess })
}

func (x *transaction) relock() error {
	return x.remodeLocked(func(mode fs.FileMode) fs.FileMode { return mode })
}

func (x *transaction) remodeLocked(to func(fs.FileMode) fs.FileMode) error {
	for _, c := range x.set.Changes {
		if !c.Before.isLocked() {
			continue
		}
		current, err := x.tree.stat(c.Path)
		if err == nil && x.tree.holds(c.Path, &current, c.Before) {
			err = x.tree.chmod(c.Path, to(c.Before.Mode))
		}
		if err != nil && !c.Soft {
			return err
		}
	}
	return nil
}
