package app

import (
	"context"
	"net/http"

	"elfbot/internal/api"
	"elfbot/internal/estop"
	"elfbot/internal/metrics"
	"elfbot/store"
)

func (a *App) openMetrics(context.Context) error {
	a.metrics = metrics.New(a.sharedMetrics)
	serve := api.Raw("text/plain", func(w http.ResponseWriter, r api.Request) error {
		a.metrics.ServeHTTP(w, r.Request)
		return nil
	})
	a.routes = append(a.routes, api.Route{Pattern: "GET /metrics", Access: api.Agents, Serve: serve.Doc("Get the metrics, for Prometheus")})
	return nil
}

func (a *App) sharedMetrics(ctx context.Context) (state metrics.Shared, err error) {
	err = a.store.View(ctx, func(r store.Reader) error {
		stop, err := estop.Current(r)
		if err != nil {
			return err
		}
		state.Stopped = stop.Engaged()
		state.OpenPrompts, state.QueuedPrompts, err = a.pipeline.Gate.Count(r)
		return err
	})
	return state, err
}
