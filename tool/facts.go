package tool

// Facts is what parsing a call found out. It holds no verdict.
type Facts struct {
	// Parts has one entry for each program that would run, or a single entry
	// for a tool other than Bash.
	Parts []Part `json:"parts"`
}

// Part is one program run, or one use of a tool.
type Part struct {
	// Text is the part as it was written.
	Text    string    `json:"text"`
	Program string    `json:"program"`
	Verb    string    `json:"verb,omitempty"`
	Paths   []PathUse `json:"paths,omitempty"`
	Network bool      `json:"network,omitempty"`
}

// PathUse is a path that a part touches.
type PathUse struct {
	Path   string `json:"path"`
	Access Access `json:"access"`
}

// Access is the way in which a path is used.
type Access string

// The kinds of access.
const (
	AccessRead  Access = "read"
	AccessWrite Access = "write"
)

// Protection is how far the firewall shields a file, wherever it lies.
type Protection uint8

// The degrees of protection.
const (
	Unprotected Protection = iota
	// WriteProtected files may be read, as .bashrc or .git/config may.
	WriteProtected
	// Secret files may be neither read nor written.
	Secret
)
