package tool

// Deed is what a command changes in a repository, packages or a service. Of several in
// one call, a person is told of the one with the highest value.
type Deed uint8

// The deeds. The zero value is none.
const (
	DeedLookUp Deed = iota + 1
	DeedFetch
	DeedStash
	DeedRef
	DeedSwitch
	DeedCommit
	DeedMerge
	DeedPull
	DeedRepository
	DeedFiles
	DeedSettings
	DeedUninstall
	DeedPackages
	DeedInstall
	DeedDownloadRun
	DeedPush
	DeedPost
	DeedContainers
	DeedService
	DeedUnknownGit
	DeedReset
	DeedHistory
	DeedDropRef
	DeedDiscard
	DeedDestroy
	DeedPublish
	DeedForcePush
)

var deedNames = []string{
	DeedLookUp: "look_up", DeedFetch: "fetch", DeedStash: "stash", DeedRef: "ref", DeedSwitch: "switch", DeedCommit: "commit",
	DeedMerge: "merge", DeedPull: "pull", DeedRepository: "repository", DeedFiles: "files", DeedSettings: "settings",
	DeedUninstall: "uninstall", DeedPackages: "packages", DeedInstall: "install", DeedDownloadRun: "download_run",
	DeedPush: "push", DeedPost: "post", DeedContainers: "containers", DeedService: "service", DeedUnknownGit: "unknown_git",
	DeedReset: "reset", DeedHistory: "history", DeedDropRef: "drop_ref", DeedDiscard: "discard",
	DeedDestroy: "destroy", DeedPublish: "publish", DeedForcePush: "force_push",
}

// Irreversible reports whether the deed can lose what exists nowhere else, or
// cannot be taken back. Such a deed is of high risk.
func (d Deed) Irreversible() bool { return d >= DeedDropRef }

func (d Deed) String() string { return deedNames[d] }

// MarshalText implements encoding.TextMarshaler.
func (d Deed) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Deed) UnmarshalText(text []byte) error { return parseName(d, deedNames, text) }
