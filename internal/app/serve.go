package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"elfbot/internal/api"
	"elfbot/internal/socket"
)

// Run serves until ctx ends, and then shuts down gracefully.
func (a *App) Run(ctx context.Context) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	defer os.Remove(socket.Path(a.config.DataDir))
	if err := a.pipeline.Recover(ctx); err != nil {
		return err
	}

	// The background work outlives ctx, so that calls that end during the
	// shutdown are still recorded and reported.
	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	defer stopBackground()
	tasks, background := errgroup.WithContext(background)
	always := func(task func(context.Context)) {
		tasks.Go(func() error {
			task(background)
			return nil
		})
	}
	always(a.pipeline.Run)
	tasks.Go(func() error { return a.pipeline.KeepInTouch(background) })
	always(func(ctx context.Context) { a.audit.Run(ctx, a.log) })
	always(a.warmSandbox)
	for _, task := range a.tasks {
		always(task)
	}
	for _, platform := range a.links {
		tasks.Go(func() error { return a.serveChat(background, platform) })
	}
	servers := a.serveHTTP(tasks)
	if err := a.greet(ctx); err != nil {
		a.log.Error("cannot make a pairing code", "error", err)
	}

	select {
	case <-ctx.Done():
		a.log.Info("shutting down; open prompts are kept")
	case <-background.Done():
	}
	a.readiness.closing.Store(true)
	a.pipeline.Close(a.config.Server.ShutdownGrace.Std())
	closing, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for _, server := range servers {
		if server.Shutdown(closing) != nil {
			_ = server.Close() // streams never finish by themselves
		}
	}
	stopBackground()
	return tasks.Wait()
}

// listen opens the socket and, if the config has one, the TCP address.
func (a *App) listen(context.Context) error {
	local, err := socket.Listen(a.config.DataDir)
	if err != nil {
		return fmt.Errorf("cannot make the socket in data_dir: %w", err)
	}
	a.listeners, a.closers = append(a.listeners, local), append(a.closers, quietly{local})
	if a.config.Server.Listen == "" {
		return nil
	}
	network, err := net.Listen("tcp", a.config.Server.Listen)
	if err != nil {
		return fmt.Errorf("server.listen: %w", err)
	}
	a.listeners, a.closers = append(a.listeners, network), append(a.closers, quietly{network})
	a.fenced = append(a.fenced, network.Addr().String())
	return nil
}

// quietly closes a listener that its server may have closed already.
type quietly struct{ net.Listener }

func (q quietly) Close() error {
	_ = q.Listener.Close()
	return nil
}

func (a *App) serveHTTP(tasks *errgroup.Group) (servers []*http.Server) {
	routes := &api.Server{Store: a.store, Team: a.team, Pipeline: a.pipeline, Audit: a.audit, Ready: a.ready, Extra: a.routes, Log: a.log}
	for _, listener := range a.listeners {
		server := &http.Server{
			Handler:           routes.Handler(listener.Addr().Network() == "unix"),
			ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
			ErrorLog: slog.NewLogLogger(a.log.Handler(), slog.LevelWarn),
		}
		servers = append(servers, server)
		tasks.Go(func() error {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
	}
	return servers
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
