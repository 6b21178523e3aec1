package monitor

import (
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
}

func newSecrets() secrets {
	// Files are stamped by the coarse clock.
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now)
	const planningTime = 1e9
	return secrets{blanks: map[fileID]bool{}, began: now.Nano() - planningTime, judged: map[string]bool{}}
}

func (s *secrets) mayInclude(stat *unix.Statx_t) bool {
	return s.blanks[idOf(stat)] || nanoseconds(stat.Ctime) >= s.began && stat.Size > 0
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
	program := o.program()
	f.record.addReach(Reach{Kind: Secret, Subject: at.path, Program: program})
	if isBlank && !slices.Contains(archivers, program) {
		return reply{}
	}
	return reply{errno: unix.EACCES}
}

// isUncoveredSecret reports whether someone has put a secret at a place since the command began.
func (f *files) isUncoveredSecret(at *place) bool {
	if !f.secrets.mayInclude(&at.stat) || !withinAny(f.plan.Trees, at.path) || f.wrote(at.path) {
		return false
	}
	if f.layer.holds(at) && f.layer.hasCopy(at.path) {
		return false
	}
	secret, known := f.secrets.judged[at.path]
	if !known {
		secret = f.helper.IsSecret(at.path)
		f.secrets.judged[at.path] = secret
	}
	return secret
}
