package runner

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"elfbot/internal/realpath"
)

// walker visits what lies below a directory, by name, without following links.
// It leaves out what is outside the lanes, and enters no secret directory.
type walker struct {
	Files
	// visit returns whether to enter the entry, if it is a directory.
	visit func(entry) (enter bool, err error)
	// unreadable is told of a directory below the first that cannot be listed.
	unreadable func(path string, err error)
}

func (w walker) walk(ctx context.Context, top entry) error {
	if !top.info.IsDir() {
		return errors.New("is not a directory")
	}
	return w.enter(ctx, top, true)
}

func (w walker) enter(ctx context.Context, parent entry, isTop bool) error {
	dir, err := realpath.OpenDir(parent.dir, parent.name, parent.info)
	var children []fs.DirEntry
	if err == nil {
		defer dir.Close()
		children, err = fs.ReadDir(dir.FS(), ".")
	}
	if err != nil && !isTop {
		w.unreadable(parent.path, err)
		return nil
	} else if err != nil {
		return err
	}
	for _, child := range children {
		if err := ctx.Err(); err != nil {
			return err
		}
		e := entry{dir: dir, name: child.Name(), path: filepath.Join(parent.path, child.Name())}
		if e.info, err = child.Info(); err != nil || !w.inLane(e.path) && !w.leadsToLane(e.path) {
			continue
		}
		enter, err := w.visit(e)
		if err == nil && enter && e.info.IsDir() && !w.isSecret(e.path) {
			err = w.enter(ctx, e, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
