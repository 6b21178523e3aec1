package tool

// GitRun is a git command that is about to start inside a sandbox.
type GitRun struct {
	// Dir is where it starts, and Args begins with its verb.
	Dir  string
	Args []string
	// Top is the top of its work tree, if that is known.
	Top string
	// Listed is set if it prints from no other files than Files, which are relative to Top.
	Listed bool
	Files  []string
	// RefsMoved is set if a name such as HEAD may mean another commit than it does outside.
	RefsMoved bool
}
