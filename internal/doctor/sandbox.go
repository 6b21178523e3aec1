package doctor

import (
	"context"
	"strings"

	"elfbot/internal/records"
	"elfbot/internal/sandbox"
	"elfbot/tool"
)

const sandboxFix = "allow user namespaces, or install bubblewrap; docs/sandbox.md says what each back end needs"

// Sandboxes runs a command against canary files in every back end. Only the
// one that the settings choose has to work.
func Sandboxes(settings sandbox.Settings, host sandbox.Host) Check {
	return func(ctx context.Context) []Finding {
		var findings []Finding
		var chosen string
		if box, err := sandbox.Open(settings, host); err != nil {
			findings = append(findings, Failure("sandbox", err.Error(), sandboxFix))
		} else {
			chosen = box.Name()
			findings = append(findings, strength("sandbox", chosen, box.Confinement()))
			_ = box.Close() // it has nothing running
		}
		for _, name := range sandbox.Backends() {
			if name == chosen || name == sandbox.None {
				continue
			}
			finding := Finding{Status: OK, Subject: "sandbox " + name, Detail: "also confines a test command"}
			if err := sandbox.Probe(ctx, name, settings, host); err != nil {
				finding.Status, finding.Detail = Skip, err.Error()
			}
			findings = append(findings, finding)
		}
		return findings
	}
}

// Daemon reports the sandbox that a running daemon got, which under a service
// manager can be weaker than the one that works here.
func Daemon(daemon *records.Daemon) Finding {
	const subject = "daemon"
	switch {
	case daemon == nil:
		return Finding{Status: Skip, Subject: subject, Detail: "not running"}
	case daemon.Sandbox == "":
		return Failure(subject, "running, but "+daemon.NoSandbox, sandboxFix)
	}
	finding := strength(subject, daemon.Sandbox, daemon.Confinement)
	finding.Detail = "running; " + finding.Detail
	return finding
}

func strength(subject, backend string, can tool.Confinement) Finding {
	if backend == sandbox.None {
		return Finding{Warn, subject, "commands run unconfined", `set enabled = true and backend = "auto" under [security.sandbox]`}
	}
	var lacks []string
	if !can.HidesProtected {
		lacks = append(lacks, "hide secret files")
	}
	if !can.Rehearses {
		lacks = append(lacks, "rehearse")
	}
	if !can.FencesNetwork {
		lacks = append(lacks, "close the store's port to a call with the network")
	}
	detail := backend + " confines a test command"
	if lacks != nil {
		return Finding{Warn, subject, detail + ", but cannot " + strings.Join(lacks, " or "), "use the native back end, on Linux 6.7 or later with user namespaces"}
	}
	return Finding{Status: OK, Subject: subject, Detail: detail}
}
