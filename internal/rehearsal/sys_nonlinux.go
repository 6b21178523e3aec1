//go:build !linux

package rehearsal

import (
	"io/fs"
	"os"
)

// Only Linux has overlays, so no layer here carries their marks.

func isWhiteout(fs.FileInfo) bool   { return false }
func isOpaque(string) (bool, error) { return false, nil }
func wasCopiedUp(string) bool       { return false }
func syncFileSystem(*os.File) bool  { return false }
