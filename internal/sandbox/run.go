package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"elfbot/internal/hostfile"
	"elfbot/internal/sandbox/helper"
	"elfbot/tool"
)

// The exit codes of a command that the sandbox ended.
const (
	// ExitTimeout is what timeout(1) gives.
	ExitTimeout = 124
	// ExitKilled follows a breach of any other limit.
	ExitKilled = 137
)

var (
	errTimeout   = errors.New("time limit")
	errLayerFull = errors.New("layer limit")
	errClosed    = errors.New("the sandbox is closed")
)

func (b *box) Run(ctx context.Context, job Job) (tool.Result, error) {
	b.running.RLock()
	defer b.running.RUnlock()
	if b.life.Err() != nil {
		return tool.Result{}, errClosed
	}
	job, err := b.normalise(job)
	if err != nil {
		return tool.Result{}, err
	}
	return b.runWithin(ctx, job, b.settings.Timeout.Std())
}

func (b *box) runWithin(ctx context.Context, job Job, limit time.Duration) (tool.Result, error) {
	p, handed := &plan{job: job}, time.Now()
	stdout, stderr := newOutput(b.settings.MaxOutputBytes), newOutput(b.settings.MaxOutputBytes)
	var report helper.Report
	var stopped error
	err := errors.Join(b.fill(p), ctx.Err())
	if err == nil {
		running, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		defer context.AfterFunc(b.life, func() { stop(errClosed) })()
		defer time.AfterFunc(limit, func() { stop(errTimeout) }).Stop()
		if job.Layer != nil && job.Layer.MaxBytes > 0 {
			go watchLayer(running, *job.Layer, stop)
		}
		report, err = b.backend.run(running, p, stdout, stderr)
		stopped = context.Cause(running)
	}
	var notes []string
	for _, step := range slices.Backward(p.after) {
		notes = append(notes, step()...)
	}
	if p.scratch != "" {
		_ = hostfile.RemoveAll(p.scratch)
	}
	if err != nil {
		return tool.Result{}, err
	}
	if job.Started != nil && report.Began != 0 {
		job.Started(time.Unix(0, report.Began).Sub(handed))
	}

	result := tool.Result{
		ExitCode: report.ExitCode, Stdout: stdout.String(), Stderr: stderr.String(),
		Truncated: stdout.truncated() || stderr.truncated(), Sandbox: b.name, CPUSeconds: report.CPUSeconds,
	}
	if p.failed && result.ExitCode == 0 {
		result.ExitCode = 1
	}
	switch {
	case errors.Is(stopped, errTimeout):
		result.ExitCode = ExitTimeout
		notes = append(notes, fmt.Sprintf("killed after %s; raise security.sandbox.timeout", b.settings.Timeout))
	case errors.Is(stopped, errLayerFull):
		err = fmt.Errorf("killed for writing more than %s in a rehearsal; raise rehearsal.max_layer_mb", humanize.IBytes(uint64(job.Layer.MaxBytes)))
	case stopped != nil:
		err = stopped
	case report.Breach != "":
		result.ExitCode = ExitKilled
		notes = append(notes, b.explainBreach(report.Breach, job))
	case result.ExitCode != 0:
		notes = append(notes, b.explainMask(p, result.Stderr+"\n"+result.Stdout)...)
	}
	if job.Layer != nil && err == nil && (stopped != nil || report.Breach != "") {
		err = emptyLayer(job)
		notes[len(notes)-1] += "; its unfinished changes were discarded"
	}
	result.Stderr = WithNotes(result.Stderr, notes)
	return result, err
}

func (b *box) Warm(workspace string, guard Guard) {
	b.running.RLock()
	defer b.running.RUnlock()
	if ahead, ok := b.backend.(interface{ warm() }); ok {
		ahead.warm()
	}
	if b.can.HidesProtected && b.life.Err() == nil {
		b.sweepOrphans(resolve(workspace), guard)
		b.gitUser(resolve(workspace))
		_, _ = b.projects.protected([]string{resolve(workspace)}, guard)
	}
}
