// Package api serves the HTTP API: to agents with tokens over TCP, and to the
// machine's own user, with the admin routes, over the Unix socket.
package api

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"elfbot/client"
	"elfbot/internal/audit"
	"elfbot/internal/pipeline"
	"elfbot/internal/team"
	"elfbot/store"
)

// Server holds what the routes work with.
type Server struct {
	Store    store.Store
	Team     *team.Directory
	Pipeline *pipeline.Pipeline
	Audit    *audit.Log
	// Ready returns why the daemon cannot do its job, or nil.
	Ready func(context.Context) error
	// Extra holds the routes of other packages.
	Extra []Route
	Log   *slog.Logger
}

// Access says who may use a route.
type Access uint8

// The kinds of access. The zero value is the narrowest.
const (
	// Admin routes exist only on the socket.
	Admin Access = iota
	// Agents need a token, except on the socket.
	Agents
	Public
)

// Route is one method and path of the API.
type Route struct {
	// Pattern is as for http.ServeMux.
	Pattern string
	Access  Access
	Serve   Handler
}

// Handler answers a request, or returns the error to answer it with.
type Handler func(w http.ResponseWriter, r Request) error

// Request is a request and who made it.
type Request struct {
	*http.Request
	Agent team.Agent
}

// Routes lists every route.
func (s *Server) Routes() []Route {
	return slices.Concat(s.callRoutes(), s.sessionRoutes(), s.healthRoutes(), s.checkRoutes(), s.undoRoutes(), s.pairRoutes(), s.Extra)
}

// Handler serves the socket if local is set, and otherwise the network.
func (s *Server) Handler(local bool) http.Handler {
	mux := http.NewServeMux()
	for _, route := range s.Routes() {
		mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) {
			agent, err := s.authorize(r, route.Access, local)
			if err == nil {
				err = route.Serve(w, Request{r, agent})
			}
			if err != nil && r.Context().Err() == nil {
				s.refuse(w, err)
			}
		})
	}
	return mux
}

func (s *Server) authorize(r *http.Request, access Access, local bool) (team.Agent, error) {
	switch {
	case access == Public, access == Admin && local:
		return team.Agent{}, nil
	case access == Admin:
		return team.Agent{}, &client.Error{StatusCode: http.StatusForbidden, Code: "admin_only", Message: "admin commands work only through the daemon's socket, on its own machine"}
	case local:
		return s.Team.Local(r.Context(), s.Store)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	return s.Team.Identify(r.Context(), s.Store, strings.TrimSpace(token))
}

// Health is the body of /healthz and /readyz.
type Health struct {
	Status string `json:"status"`
}

func (s *Server) healthRoutes() []Route {
	return []Route{
		{"GET /healthz", Public, Query(func(Request) (Health, error) { return Health{"ok"}, nil })},
		{"GET /readyz", Public, Query(func(r Request) (Health, error) {
			if err := s.Ready(r.Context()); err != nil {
				return Health{}, &client.Error{StatusCode: http.StatusServiceUnavailable, Code: "not_ready", Message: err.Error()}
			}
			return Health{"ready"}, nil
		})},
	}
}

// channel returns the named channel, or the default one.
func (s *Server) channel(ctx context.Context, name string) (channel *team.Channel, err error) {
	err = s.Store.View(ctx, func(r store.Reader) error {
		if name == "" {
			channel, err = s.Team.Default(r)
		} else {
			channel, err = s.Team.Channel(r, name)
		}
		return err
	})
	if errors.Is(err, team.ErrNoChannel) {
		err = &client.Error{StatusCode: http.StatusNotFound, Code: "no_channel", Field: "channel", Message: err.Error()}
	}
	return channel, err
}
