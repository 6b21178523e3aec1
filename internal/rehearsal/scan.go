package rehearsal

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// scanner compares a layer with the workspace below it. It visits only what
// the layer holds, and what that deletes.
type scanner struct {
	layer        *Layer
	lower, upper *tree
	topMode      fs.FileMode
	changes      []change
	notes        []string
	bytes        int64
	// copiedSecret is set once a copy of a blank has been left out.
	copiedSecret bool
	// deliberate is set for a Write or Edit, of which nothing is a by-product.
	deliberate bool
}

func newScanner(layer *Layer) (*scanner, error) {
	top, err := os.Stat(layer.Upper)
	if err != nil {
		return nil, err
	}
	s := &scanner{layer: layer, topMode: top.Mode() & modeBits}
	if err := os.Chmod(layer.Upper, s.topMode|ownerAccess); err != nil {
		return nil, err
	}
	if s.upper, err = openTree(layer.Upper); err != nil {
		return nil, err
	}
	if s.lower, err = openTree(layer.origin.Workspace); err != nil {
		s.upper.close()
		return nil, err
	}
	return s, nil
}

func (s *scanner) close() {
	s.lower.close()
	s.upper.close()
}

// scope is what a directory hands down to its children.
type scope struct {
	// replaced: what the layer does not hold here is deleted.
	replaced bool
	// moved: someone else renamed a directory above, so old files may be other files.
	moved bool
	// altered: someone else added or removed a name in this directory.
	altered bool
}

func (s *scanner) scanLayer() error {
	top, err := s.lower.stat(".")
	if err != nil {
		return err
	}
	c := change{Path: ".", Before: top, After: state{Kind: directory, Mode: top.Mode}}
	if s.topMode != s.layer.topMode {
		c.After.Mode = saneMode(directory, s.topMode)
	}
	if err := s.descend(c, scope{}); err != nil {
		return err
	}
	if err := s.settleBlanks(); err != nil {
		return err
	}
	return s.excuse()
}

func (s *scanner) visit(name string, above scope) (err error) {
	c := change{Path: name}
	if c.Before, err = s.lower.stat(name); err != nil {
		return err
	}
	if c.After, err = s.readLayer(name, c.Before); err != nil {
		return err
	}
	if c.After.Kind == special {
		if c.Before.Kind == special {
			return nil
		}
		s.note(name, "not made: it is a socket, FIFO or device")
		c.After = state{}
	}
	since := s.layer.origin.Since
	switch {
	case c.Before.Kind == absent && c.After.Kind == absent:
		return nil
	case c.Before.Kind == absent:
		// A copy of a file that is no longer there: someone else has deleted it.
		c.Stale = above.altered && c.After.Kind != symlink && wasCopiedUp(s.inLayer(name))
	case c.Before.isLeaf():
		c.Stale = above.moved || c.Before.changedSince(since)
	}
	if err := s.hashBoth(&c); err != nil {
		return err
	}
	if c.Before.Kind == directory || c.After.Kind == directory {
		return s.descend(c, above)
	}
	if !c.onlyTouches() || c.After.Kind == regular && c.Before.Modified != c.After.Modified {
		s.changes = append(s.changes, c)
	}
	return nil
}

func (s *scanner) inLayer(name string) string { return filepath.Join(s.layer.Upper, name) }

// readLayer returns the state that the layer gives a path, and makes it readable.
func (s *scanner) readLayer(name string, before state) (state, error) {
	after, err := s.upper.stat(name)
	if err != nil || after.Kind == absent {
		return after, err
	}
	if s.bytes += after.Size; s.bytes > s.layer.MaxBytes {
		return after, ErrTooLarge
	}
	after.Stamp, after.Owner = stamp{}, owner{}
	if after.Kind == before.Kind {
		after.Owner = before.Owner
	}
	if after.Kind != regular && after.Kind != directory {
		return after, nil
	}
	sane := saneMode(after.Kind, after.Mode)
	if sane != after.Mode {
		err = s.upper.chmod(name, sane)
	}
	after.Mode = sane
	return after, err
}

// saneMode keeps a path readable to its owner, without which no later change
// to it could be shown or undone, and gives no program its owner's rights.
func saneMode(k kind, mode fs.FileMode) fs.FileMode {
	if k == directory {
		return mode | 0o500
	}
	return mode&^(fs.ModeSetuid|fs.ModeSetgid) | 0o400
}

// hashBoth reads the new content, and the old if it is to be compared.
func (s *scanner) hashBoth(c *change) error {
	if err := s.upper.hash(c.Path, &c.After); err != nil || c.After.Kind != regular {
		return err
	}
	err := s.lower.hash(c.Path, &c.Before)
	if errors.Is(err, fs.ErrNotExist) {
		c.Stale, err = true, nil
	}
	return err
}

// descend records the change to a path that is or was a directory, and visits its children.
func (s *scanner) descend(c change, above scope) error {
	here := scope{replaced: above.replaced || c.After.Kind != directory, moved: above.moved}
	here.altered = c.Before.Kind == directory && c.Before.changedSince(s.layer.origin.Since)
	here.altered = here.altered || c.Before.Kind == absent && c.Stale
	// A new name sets both times of a directory; a rename or chmod of it sets one.
	here.moved = here.moved || here.altered && c.Path != "." && c.Before.Stamp.Changed != c.Before.Modified
	var names, below []string
	var err error
	if c.After.Kind == directory {
		if names, err = s.upper.list(c.Path); err != nil {
			return err
		}
		if !here.replaced && c.Path != "." {
			if here.replaced, err = isOpaque(s.inLayer(c.Path)); err != nil {
				return err
			}
		}
	}
	if c.Before.Kind == directory && here.replaced {
		if below, err = s.lower.list(c.Path); err != nil {
			return err
		}
		names = append(names, below...)
		slices.Sort(names)
		names = slices.Compact(names)
	}
	if c.Before.Kind == directory && !c.onlyTouches() {
		c.Stale = here.moved || here.altered && c.loses() && len(below) == 0
	}
	// A locked directory is listed though it stays the same: applying has to open it for a moment.
	if !c.onlyTouches() || c.Before.isLocked() && len(names) > 0 {
		s.changes = append(s.changes, c)
	}
	for _, name := range names {
		if err := s.visit(path.Join(c.Path, name), here); err != nil {
			return err
		}
	}
	return nil
}
