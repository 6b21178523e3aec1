package sandbox

import (
	"fmt"
	"strings"

	"elfbot/internal/sandbox/helper"
	"elfbot/internal/sandbox/watch"
)

func (b *box) explainBreach(breach helper.Breach, job Job) string {
	switch breach {
	case helper.BreachMemory:
		return fmt.Sprintf("killed for using more than %d MB of memory; raise security.sandbox.max_memory_mb", b.settings.MaxMemoryMB)
	case helper.BreachProcesses:
		return fmt.Sprintf("killed for running more than %d processes and threads; raise security.sandbox.max_processes", b.settings.MaxProcesses)
	default:
		return fmt.Sprintf("killed for using more than the %.3g seconds of processor time left in the budget", job.CPUSeconds)
	}
}

// explainMask says what to do if a failed command's output shows that it tried
// to remove or replace a mask, of which the kernel only says that it is busy.
func (b *box) explainMask(p *plan, output string) (notes []string) {
	at := strings.Index(output, "esource busy") // Systems differ over the capital.
	if at < 0 {
		return nil
	}
	line, _, _ := strings.Cut(output[strings.LastIndexByte(output[:at], '\n')+1:], "\n")
	entry, found := namedIn(line, p.job, p.protected)
	if !found {
		return nil
	}
	if mounted, _ := b.underLayer(p.job, []watch.Entry{entry}); p.job.direct() && b.can.Rehearses && len(mounted) == 0 {
		return []string{entry.Path + " is protected, so a direct run can neither replace it nor remove its directory; " +
			"to remove the directory, send `rm -r` for it as a call of its own, which is rehearsed"}
	}
	return []string{entry.Path + " is protected, so a command can neither replace it nor remove its directory; ask a person to do that"}
}

// namedIn returns the entry of whose path a line of output holds the longest end.
func namedIn(line string, job Job, entries []watch.Entry) (named watch.Entry, found bool) {
	longest := 0
	for _, entry := range entries {
		for end := entry.Path; len(end) > longest && job.sees(entry.Path); _, end, _ = strings.Cut(end, "/") {
			if strings.Contains(line, end) {
				named, longest = entry, len(end)
			}
		}
	}
	return named, longest > 0
}

// WithNotes adds elfbot's own lines to what a command wrote to stderr.
func WithNotes(stderr string, notes []string) string {
	for _, note := range notes {
		if stderr != "" && !strings.HasSuffix(stderr, "\n") {
			stderr += "\n"
		}
		stderr += "elfbot: " + note + "\n"
	}
	return stderr
}
