package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"elfbot/internal/realpath"
	"elfbot/internal/sandbox/helper"
)

const (
	spareHelpers = 2
	// refillDelay lets a call's answer go out before the next helper is started.
	refillDelay = 10 * time.Millisecond
)

// native runs each command under a single-use helper in new namespaces. The
// helpers are started ahead, with the mounts that are the same for every job.
type native struct {
	*box
	// online has a helper for a call with the network, whose fence is slow to build.
	spares, online chan spare
	wanted         chan struct{}
	filler         sync.WaitGroup
	// serving is set once jobs with the network are to be expected.
	serving atomic.Bool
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
	n := &native{box: b, spares: make(chan spare, spareHelpers), online: make(chan spare, 1), wanted: make(chan struct{}, 1)}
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
	for _, dir := range []string{"/tmp", cacheInside, gitInside} {
		mounts = append(mounts, helper.Mount{Kind: helper.Directory, Target: dir})
	}
	for _, device := range devices {
		if _, err := os.Stat(device); err == nil {
			mounts = append(mounts, helper.Mount{Kind: helper.Device, Source: device, Target: device, ReadOnly: true})
		}
	}
	s.started, s.toolchains, s.static = time.Now(), Toolchains(n.host.Home), n.staticMounts()
	for _, m := range s.static {
		if realpath.Within("/tmp", m.Target) {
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
		n.fill(Job{})
		if n.serving.Load() {
			n.fill(Job{Network: true})
		}
	}
}

func (n *native) pool(job Job) chan spare {
	if job.Network {
		return n.online
	}
	return n.spares
}

func (n *native) fill(like Job) {
	for pool := n.pool(like); len(pool) < cap(pool) && n.life.Err() == nil; {
		s, err := n.start(like)
		if err != nil {
			n.host.Logger.Warn("cannot start a sandbox ahead", "error", err)
			return
		}
		pool <- s
	}
}

func (n *native) warm() {
	n.serving.Store(true)
	n.askRefill()
}

func (n *native) askRefill() {
	select {
	case n.wanted <- struct{}{}:
	default:
	}
}

func (n *native) take(job Job) (spare, error) {
	// While a spare is left, the next waits for the call to end, and takes no processor from it.
	defer func() {
		if len(n.spares) == 0 {
			n.askRefill()
		}
	}()
	select {
	case s := <-n.pool(job):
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
	defer n.askRefill()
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
	for _, pool := range []chan spare{n.spares, n.online} {
		for len(pool) > 0 {
			(<-pool).process.Close()
		}
	}
}
