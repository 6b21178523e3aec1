package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"elfbot/internal/sandbox/helper"
)

const (
	spareHelpers = 2
	// refillDelay lets a short call finish before the next helper is started.
	refillDelay = 10 * time.Millisecond
)

// native runs each command under a single-use helper in new namespaces. The
// helpers are started ahead, with the mounts that are the same for every job.
type native struct {
	*box
	spares chan spare
	wanted chan struct{}
	filler sync.WaitGroup
}

type spare struct {
	process *helper.Process
	// deferred are static mounts that the session's /tmp would cover.
	deferred   []helper.Mount
	static     []helper.Mount
	started    time.Time
	toolchains []string
}

func newNative(b *box) (backend, abilities, error) {
	n := &native{box: b, spares: make(chan spare, spareHelpers), wanted: make(chan struct{}, 1)}
	if err := os.MkdirAll(b.state("root"), 0o700); err != nil {
		return nil, abilities{}, err
	}
	first, err := n.start(Job{})
	if err != nil {
		return nil, abilities{}, fmt.Errorf("%w; it needs Linux 5.12 and unprivileged user namespaces (on Ubuntu, sysctl kernel.apparmor_restrict_unprivileged_userns=0)", err)
	}
	n.spares <- first
	n.filler.Go(n.refill)
	return n, abilities{
		Confinement: b.fenceable(abilitiesOf(Native)),
		remaps:      true, mountsLinks: true,
	}, nil
}

func (n *native) start(job Job) (s spare, err error) {
	mounts := []helper.Mount{
		{Kind: helper.Proc, Target: "/proc"},
		{Kind: helper.Terminals, Target: "/dev/pts"},
		{Kind: helper.Tmpfs, Target: "/dev/shm"},
		{Kind: helper.Symlink, Target: "/dev/ptmx", Source: "pts/ptmx"},
		{Kind: helper.Symlink, Target: "/dev/fd", Source: "/proc/self/fd"},
	}
	for fd, name := range []string{"stdin", "stdout", "stderr"} {
		mounts = append(mounts, helper.Mount{Kind: helper.Symlink, Target: "/dev/" + name, Source: fmt.Sprint("/proc/self/fd/", fd)})
	}
	for _, device := range devices {
		if _, err := os.Stat(device); err == nil {
			mounts = append(mounts, helper.Mount{Kind: helper.Device, Source: device, Target: device, ReadOnly: true})
		}
	}
	s.started, s.toolchains, s.static = time.Now(), Toolchains(n.host.Home), n.staticMounts()
	for _, m := range s.static {
		if within(m.Target, "/tmp") {
			s.deferred = append(s.deferred, m)
		} else {
			mounts = append(mounts, m)
		}
	}
	s.process, err = helper.Start(helper.Setup{
		Root: n.state("root"), Mounts: mounts, HostNetwork: job.Network, FencedPorts: n.fence(job),
		Filter: helper.Filter{Kernel: true, Namespaces: true}, Limits: n.limits(),
	})
	return s, err
}

func (n *native) refill() {
	for {
		select {
		case <-n.life.Done():
			return
		case <-n.wanted:
		}
		time.Sleep(refillDelay)
		for len(n.spares) < spareHelpers && n.life.Err() == nil {
			s, err := n.start(Job{})
			if err != nil {
				n.host.Logger.Warn("cannot start a sandbox ahead", "error", err)
				break
			}
			n.spares <- s
		}
	}
}

func (n *native) take(job Job) (spare, error) {
	if job.Network {
		return n.start(job)
	}
	defer func() {
		select {
		case n.wanted <- struct{}{}:
		default:
		}
	}()
	select {
	case s := <-n.spares:
		// A toolchain may have been installed while the helper waited.
		if time.Since(s.started) < time.Second || slices.Equal(s.toolchains, Toolchains(n.host.Home)) {
			return s, nil
		}
		s.process.Close()
	default:
	}
	return n.start(job)
}

func (n *native) run(ctx context.Context, p *plan, stdout, stderr io.Writer) (report helper.Report, err error) {
	// Someone may have killed the helpers that were waiting.
	for range spareHelpers + 1 {
		s, err := n.take(p.job)
		if err != nil {
			return report, err
		}
		command := p.command()
		hiding, err := n.hiding(slices.Concat(s.static, p.mounts))
		if err != nil {
			s.process.Close()
			return report, err
		}
		command.Mounts = inOrder(s.deferred, p.mounts, hiding)
		if report, err = s.process.Run(ctx, command, stdout, stderr); !errors.Is(err, helper.ErrGone) {
			return report, err
		}
	}
	return report, helper.ErrGone
}

func (n *native) close() {
	n.filler.Wait()
	for len(n.spares) > 0 {
		(<-n.spares).process.Close()
	}
}
