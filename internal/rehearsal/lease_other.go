//go:build !linux

package rehearsal

import "os"

// Only Linux has leases.

func takeLease(*os.File, lease) bool { return true }
func isAwaited(*os.File) bool        { return false }
func releaseLease(file *os.File)     { file.Close() }
