package app

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"slices"

	"elfbot/internal/chat"
	"elfbot/internal/config"
	"elfbot/internal/pipeline"
	"elfbot/internal/rehearsal"
	"elfbot/internal/sandbox"
	"elfbot/store"
)

func (a *App) openPipeline(ctx context.Context) error {
	c := a.config
	layers, err := rehearsal.Open(filepath.Join(c.DataDir, "rehearsal"), c.Rehearsal, a.log)
	if err != nil {
		return err
	}
	a.closers = append(a.closers, layers)
	stages := pipeline.Stages{
		Node: a.node, Store: a.store, Observer: a.metrics, Team: a.team, Guardian: a.guardian.Load,
		Layers: layers, Audit: a.audit, Messenger: chat.Outbox{}, Extensions: a.extensions,
		MaxOutput: c.Security.Sandbox.MaxOutputBytes, KeepCalls: c.Server.KeepCalls.Std(), Log: a.log,
		KeepOutput: a.outputCap(), Reserve: a.reserve, Revoked: a.discardSandboxes,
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
	revoked, err := a.adopt(ctx, c)
	a.tasks = append(a.tasks, func(ctx context.Context) { a.awaitRevoked(ctx, revoked) })
	return err
}

// SandboxHost tells a sandbox what it must keep commands away from.
func SandboxHost(c *config.Config, fenced []string, log *slog.Logger) sandbox.Host {
	projects := slices.Clone(c.WorkspaceRoots)
	for _, channel := range c.Channels {
		projects = append(projects, channel.Workspace)
	}
	return sandbox.Host{
		StateDir: filepath.Join(c.DataDir, "sandbox"), Home: c.Home, Projects: projects, Hidden: c.Own(), Fenced: fenced, Logger: log,
	}
}

// warmSandbox has the default workspace's protected files found before its first call.
func (a *App) warmSandbox(ctx context.Context) {
	agent, err := a.team.Local(ctx, a.store)
	if err != nil || a.pipeline.Sandbox == nil {
		return
	}
	if channel, err := a.team.Likely(agent.Channel); err == nil {
		if judged, err := channel.Judge(channel.Workspace, "", nil); err == nil {
			a.pipeline.Sandbox.Warm(channel.Workspace, judged.Firewall())
		}
	}
}
