package rehearsal

import (
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrNothingToUndo is returned for a set that is unknown, pruned or already undone.
	ErrNothingToUndo = errors.New("nothing to undo")
	// ErrUnknown is returned for a set that was never measured, or is gone.
	ErrUnknown = errors.New("no such rehearsal")
	// ErrProtected is returned by Apply for a set whose Report names a protected path.
	ErrProtected = errors.New("the changes touch a protected path")
	// ErrTooLarge is returned for a layer over max_layer_mb.
	ErrTooLarge = errors.New("the changes are larger than rehearsal.max_layer_mb")
)

// ConflictError names the paths that someone else has changed. Nothing was overwritten.
type ConflictError struct {
	// Paths are relative to the workspace.
	Paths []string
}

func (e *ConflictError) Error() string {
	const shown = 5
	text := "changed by someone else meanwhile: " + strings.Join(e.Paths[:min(shown, len(e.Paths))], ", ")
	if more := len(e.Paths) - shown; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
