// Package app wires the packages into the daemon, and runs it.
package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/google/renameio/v2/maybe"

	"elfbot/guardian"
	"elfbot/internal/api"
	"elfbot/internal/audit"
	"elfbot/internal/chat"
	"elfbot/internal/config"
	"elfbot/internal/metrics"
	"elfbot/internal/pipeline"
	"elfbot/internal/rehearsal"
	"elfbot/internal/sandbox"
	"elfbot/internal/spend"
	"elfbot/internal/team"
	"elfbot/replyparse"
	"elfbot/store"
)

// Console is the daemon's terminal.
type Console struct {
	In  io.Reader
	Out io.Writer
}

// App is one daemon.
type App struct {
	// config is the one that the daemon started with.
	config  *config.Config
	console Console
	log     *slog.Logger
	node    string

	store    store.Store
	local    store.Store
	audit    *audit.Log
	team     *team.Directory
	guardian atomic.Pointer[guardian.Guardian]
	replies  atomic.Pointer[replyparse.Parser]
	pipeline *pipeline.Pipeline

	meter     *spend.Meter
	metrics   *metrics.Metrics
	readiness readiness
	links     []*link
	listeners []net.Listener
	assistant chat.Assistant

	// The steps of Open add to these: tools for the pipeline, addresses that no
	// command may reach, routes for the API, and work for as long as Run lasts.
	extensions map[string]pipeline.Extension
	fenced     []string
	routes     []api.Route
	tasks      []func(context.Context)
	closers    []io.Closer
}

// Open prepares a daemon from a config that has been Prepared.
func Open(ctx context.Context, c *config.Config, console Console, log *slog.Logger) (*App, error) {
	a := &App{config: c, console: console, log: log, team: team.NewDirectory(c.Setup())}
	a.extensions = map[string]pipeline.Extension{}
	steps := []func(context.Context) error{
		a.openStore, a.listen, a.openMetrics, a.openDatabases, a.openMeter, a.openPipeline,
		a.openAssistant, a.openDoors, a.openAdmin, a.openOperations,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, a.Close())
		}
	}
	return a, nil
}

// Close releases what Open took.
func (a *App) Close() (err error) {
	for _, closer := range slices.Backward(a.closers) {
		err = errors.Join(err, closer.Close())
	}
	return err
}

func (a *App) openStore(ctx context.Context) (err error) {
	c := a.config
	if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
		return fmt.Errorf("data_dir: %w", err)
	}
	if c.Store.Shared() {
		// Its lock also keeps a second daemon out of this data directory.
		dir := filepath.Join(c.DataDir, "node")
		if a.local, err = store.Open(ctx, store.DefaultSettings(), dir, a.log); err != nil {
			return err
		}
		a.closers = append(a.closers, a.local)
	}
	if a.store, err = store.Open(ctx, c.Store, c.DataDir, a.log); err != nil {
		return err
	}
	a.closers = append(a.closers, a.store)
	for _, warning := range store.Warnings(ctx, a.store) {
		a.log.Warn("the store may lose data", "cause", warning)
	}
	if a.node, err = nodeName(c); err != nil {
		return err
	}
	a.audit, err = audit.Open(a.store, c.Audit, c.DataDir)
	return err
}

func nodeName(c *config.Config) (string, error) {
	if c.Node != "" {
		return c.Node, nil
	}
	path := filepath.Join(c.DataDir, "node.name")
	name, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		name = []byte(strings.ToLower(rand.Text()[:10]))
		err = maybe.WriteFile(path, name, 0o600)
	}
	return strings.TrimSpace(string(name)), err
}

// homeOf names a data directory on this machine, as apart from its copies on others.
func homeOf(dataDir string) string {
	host, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // clones of a machine share its name
	return store.Key(host, strings.TrimSpace(string(boot)), dataDir)
}

func (a *App) openPipeline(ctx context.Context) error {
	c := a.config
	if err := a.adopt(c); err != nil {
		return err
	}
	layers, err := rehearsal.Open(filepath.Join(c.DataDir, "rehearsal"), c.Rehearsal, a.log)
	if err != nil {
		return err
	}
	a.closers = append(a.closers, layers)
	stages := pipeline.Stages{
		Node: a.node, Store: a.store, Observer: a.metrics, Team: a.team, Guardian: a.guardian.Load,
		Layers: layers, Audit: a.audit, Messenger: chat.Outbox{}, Extensions: a.extensions,
		MaxOutput: c.Security.Sandbox.MaxOutputBytes, KeepCalls: c.Server.KeepCalls.Std(), Log: a.log,
	}
	if a.local != nil {
		timeout := cmp.Or(c.Store.NodeTimeout, store.DefaultSettings().NodeTimeout)
		stages.Replica = &pipeline.Replica{Local: a.local, Home: homeOf(c.DataDir), Timeout: timeout.Std()}
	}
	fenced, err := store.Servers(ctx, a.store)
	if err != nil {
		return err
	}
	if box, err := sandbox.Open(c.Security.Sandbox, SandboxHost(c, slices.Concat(fenced, a.fenced), a.log)); err != nil {
		stages.NoSandbox = err
		a.log.Error("no sandbox works here, so commands will be refused", "error", err)
	} else {
		stages.Sandbox, a.closers = box, append(a.closers, box)
	}
	a.pipeline = pipeline.New(stages)
	return nil
}

// SandboxHost tells a sandbox what it must keep commands away from.
func SandboxHost(c *config.Config, fenced []string, log *slog.Logger) sandbox.Host {
	return sandbox.Host{StateDir: filepath.Join(c.DataDir, "sandbox"), Home: c.Home, Hidden: c.Own(), Fenced: fenced, Logger: log}
}

// adopt puts in force the parts of a config that can change while the daemon runs.
func (a *App) adopt(c *config.Config) error {
	reviewer, err := guardian.New(c.Guardian, a.meter, a.log)
	if err != nil {
		return err
	}
	replies, err := replyparse.New(c.Replies)
	if err != nil {
		return err
	}
	a.guardian.Store(reviewer)
	a.replies.Store(replies)
	a.team.Reload(c.Setup())
	return nil
}
