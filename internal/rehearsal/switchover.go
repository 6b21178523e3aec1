package rehearsal

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"
)

// switchOver takes each path to its new state, unless it is there already or
// someone else has changed it. It stops at the first failure unless it is to persist.
func (x *transaction) switchOver(persist bool) error {
	temporaries := x.temporaries()
	var failure error
	try := func(c *change, step func(c *change, current state) error) {
		if failure != nil && !persist {
			return
		}
		current, err := x.tree.stat(c.Path)
		if err == nil {
			err = step(c, current)
		}
		if err != nil && !c.Soft {
			failure = cmp.Or(failure, err)
		}
		x.manager.reached("path switched")
	}
	changes := x.set.Changes
	for i, c := range slices.Backward(changes) {
		// A file or link takes the place of another in one rename.
		if c.loses() && (!c.Before.isLeaf() || !c.After.isLeaf()) {
			try(&changes[i], x.remove)
		}
	}
	for i, c := range changes {
		switch {
		case c.writes():
			try(&changes[i], func(c *change, current state) error { return x.place(c, current, temporaries[c.Path]) })
		case c.After.Kind == regular:
			try(&changes[i], x.retouch)
		case c.gains():
			try(&changes[i], x.makeDir)
		}
	}
	if err := x.removeTemporaries(); err != nil {
		return cmp.Or(failure, err)
	}
	var touched []string
	for i, c := range slices.Backward(changes) {
		if c.After.Kind == directory {
			try(&changes[i], x.closeDir)
		}
		touched = append(touched, path.Dir(c.Path))
		if c.After.Kind != absent && !c.writes() {
			touched = append(touched, c.Path)
		}
	}
	if x.durable {
		failure = cmp.Or(failure, x.tree.sync(touched))
	}
	return failure
}

func conflictAt(c *change) error { return &ConflictError{Paths: []string{c.Path}} }

// stillBefore is holds for a file whose other hard link this transaction may just have removed.
func (x *transaction) stillBefore(c *change, current *state) bool {
	want := c.Before
	if want.Hash == "" {
		want.Stamp.Changed = current.Stamp.Changed
	}
	return x.tree.holds(c.Path, current, want)
}

func (x *transaction) remove(c *change, current state) error {
	switch {
	case current.Kind == absent || current.Kind == c.After.Kind:
		return nil // The step that follows looks closer.
	case !x.stillBefore(c, &current):
		return conflictAt(c)
	case current.Kind == directory:
		// A test run may have left caches here since the check.
		names, err := x.tree.list(c.Path)
		if err != nil {
			return err
		}
		for _, name := range names {
			child := path.Join(c.Path, name)
			if !isCache(child) {
				return &ConflictError{Paths: []string{child}}
			}
			if err := x.tree.at(child, (*os.Root).RemoveAll); err != nil {
				return err
			}
		}
	}
	return x.tree.at(c.Path, (*os.Root).Remove)
}

func (x *transaction) place(c *change, current state, temporary string) error {
	cleared := current.Kind == absent && c.Before.Kind == directory
	if !cleared && !x.stillBefore(c, &current) {
		if x.tree.holds(c.Path, &current, c.After) {
			return nil
		}
		return conflictAt(c)
	}
	// Opening the directory shows that no link has taken its place.
	if _, err := x.tree.dir(path.Dir(c.Path)); err != nil {
		return cmp.Or(ignoreMissing(err), conflictAt(c))
	}
	return x.tree.at(temporary, func(dir *os.Root, base string) error {
		return dir.Rename(base, strings.TrimPrefix(c.Path, strings.TrimSuffix(temporary, base)))
	})
}

// retouch sets the mode and time of a file whose content stays.
func (x *transaction) retouch(c *change, current state) error {
	if !x.stillBefore(c, &current) && !x.tree.holds(c.Path, &current, c.After) {
		return conflictAt(c)
	}
	return x.tree.at(c.Path, func(dir *os.Root, base string) error {
		if current.Mode != c.After.Mode {
			if err := dir.Chmod(base, c.After.Mode); err != nil {
				return err
			}
		}
		return setModified(dir, base, c.After)
	})
}

func (x *transaction) makeDir(c *change, current state) error {
	switch current.Kind {
	case directory:
		return nil
	case absent:
		return x.tree.at(c.Path, func(dir *os.Root, base string) error {
			return dir.Mkdir(base, c.After.Mode.Perm()|ownerAccess)
		})
	}
	return conflictAt(c)
}

// closeDir gives a directory its mode, once nothing more has to be done inside it.
func (x *transaction) closeDir(c *change, current state) error {
	if current.Kind != directory {
		return conflictAt(c)
	}
	return x.tree.at(c.Path, func(dir *os.Root, base string) error {
		if who := c.After.Owner; who.Known && who != current.Owner {
			_ = dir.Lchown(base, who.UID, who.GID) // Only root can.
		}
		if current.Mode == c.After.Mode {
			return nil
		}
		return dir.Chmod(base, c.After.Mode)
	})
}
