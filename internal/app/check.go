package app

import (
	"cmp"

	"elfbot/internal/api"
	"elfbot/internal/config"
	"elfbot/internal/sandbox"
	"elfbot/internal/team"
	"elfbot/tool"
)

// Checker answers checks from a config alone, for when no daemon runs.
func Checker(c *config.Config) func(api.CheckRequest) ([]api.Verdict, error) {
	directory := team.NewDirectory(c.Setup())
	return func(request api.CheckRequest) ([]api.Verdict, error) {
		channel, err := directory.Likely(cmp.Or(request.Channel, c.DefaultChannel, c.Channels[0].Name))
		if err != nil {
			return nil, err
		}
		return api.Check(channel, expected(c.Security.Sandbox), request), nil
	}
}

func expected(s sandbox.Settings) tool.Confinement {
	if !s.Enabled || s.Backend == sandbox.None {
		return tool.Confinement{}
	}
	return tool.Confinement{HoldsFiles: true, HidesProtected: true, CutsNetwork: true, FencesNetwork: true, Rehearses: true}
}
