package app

import (
	"context"

	"elfbot/internal/api"
)

func (a *App) openAdmin(context.Context) error {
	server := &api.Server{Store: a.store, Team: a.team, Pipeline: a.pipeline, Audit: a.audit, Log: a.log}
	reloads := newReloader(a)
	a.routes = append(append(a.routes, server.TeamRoutes()...), api.ReloadRoute(reloads.reload))
	a.tasks, a.closers = append(a.tasks, reloads.onHangup), append(a.closers, reloads)
	return nil
}
