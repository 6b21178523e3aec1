//go:build !unix

package terminal

// An older Windows console prints escape sequences as text.
const showsStyles = false

const maxTypedBytes = 4094

func survivePlacementInBackground() {}
