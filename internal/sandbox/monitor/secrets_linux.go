package monitor

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// archivers would store a blank under a secret's name, and report success.
var archivers = []string{"tar", "bsdtar", "zip", "7z", "7za", "7zz", "cpio", "pax", "rsync", "gzip", "bzip2", "xz", "zstd"}

// secrets tells which files may be secret.
type secrets struct {
	// blanks are the files that cover secrets with something in them.
	blanks map[fileID]bool
	// began is when the command did. A secret that is newer has no cover.
	began int64
	// judged remembers what the daemon said of new files.
	judged map[string]bool
	// recent remembers which directories may have come since then.
	recent map[namedFile]bool
}

func newSecrets() secrets {
	// Files are stamped by the coarse clock.
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now)
	const planningTime = 1e9
	return secrets{blanks: map[fileID]bool{}, began: now.Nano() - planningTime, judged: map[string]bool{}, recent: map[namedFile]bool{}}
}

// namedFile changes when another file takes the name.
type namedFile struct {
	path string
	id   fileID
}

// isRecentDir reports whether a directory, or one above it, may have been moved
// into the trees since the command began. The files in it keep their old times.
func (f *files) isRecentDir(dir string) bool {
	if slices.Contains(f.plan.Trees, dir) {
		return false
	}
	var stat unix.Statx_t
	if statAt(unix.AT_FDCWD, dir, unix.AT_SYMLINK_NOFOLLOW, &stat) != nil {
		return true
	}
	key := namedFile{dir, idOf(&stat)}
	recent, known := f.secrets.recent[key]
	if !known {
		recent = nanoseconds(stat.Ctime) >= f.secrets.began || f.isRecentDir(path.Dir(dir))
		f.secrets.recent[key] = recent
	}
	return recent
}

func (f *files) findBlanks() {
	for _, name := range f.plan.Secrets {
		at, found := f.locator.locate(name, followLink)
		if found && at.is(unix.S_IFREG) && (at.mount.readOnly || f.layer.holds(&at)) {
			f.secrets.blanks[idOf(&at.stat)] = true
		}
	}
}

// readSecret records the reading of a blank, and refuses that of a secret which has none.
func (f *files) readSecret(at *place, o opening) reply {
	isBlank := f.secrets.blanks[idOf(&at.stat)]
	if !isBlank && !f.isUncoveredSecret(at) {
		return reply{}
	}
	program := o.caller.program()
	f.record.addReach(Reach{Kind: Secret, Subject: at.path, Program: program, Named: o.caller.names(at.path)})
	if isBlank && !slices.Contains(archivers, program) {
		return reply{}
	}
	return reply{errno: unix.EACCES}
}

// isUncoveredSecret reports whether someone has put a secret at a place since the command began.
func (f *files) isUncoveredSecret(at *place) bool {
	if at.stat.Size == 0 || !withinAny(f.plan.Trees, at.path) {
		return false
	}
	if nanoseconds(at.stat.Ctime) < f.secrets.began && !f.isRecentDir(path.Dir(at.path)) {
		return false
	}
	if f.wrote(at.path) || f.layer.holds(at) && f.layer.hasCopy(at.path) {
		return false
	}
	secret, known := f.secrets.judged[at.path]
	if !known {
		secret = f.helper.IsSecret(at.path)
		f.secrets.judged[at.path] = secret
	}
	return secret
}
