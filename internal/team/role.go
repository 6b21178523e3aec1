package team

import (
	"fmt"
	"slices"

	"elfbot/gate"
)

// Role is what a person may do in a channel. Each role above Stranger may do
// all that those below it may.
type Role int8

// The roles.
const (
	Blocked Role = iota - 1
	Stranger
	// Member may dispatch calls.
	Member
	// Approver may answer prompts, and stop.
	Approver
	// Admin may change rules and roles, and resume.
	Admin
	Owner
)

var roleNames = []string{"blocked", "none", "member", "approver", "admin", "owner"}

func (r Role) String() string { return roleNames[r-Blocked] }

// MarshalText implements encoding.TextMarshaler.
func (r Role) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Role) UnmarshalText(text []byte) error {
	index := slices.Index(roleNames, string(text))
	if index < 0 {
		return fmt.Errorf("%q is not a role; use one of %q", text, roleNames)
	}
	*r = Role(index) + Blocked
	return nil
}

func (r Role) listName() string {
	if r == Blocked {
		return "blocked"
	}
	return r.String() + "s"
}

// rolesOf merges the config's people with those changed from the chat. The
// chat's word is the later one, but cannot unblock whom the config blocks.
func rolesOf(settings Settings, platform string, changes Changes) map[string]Role {
	roles := map[string]Role{}
	for role, ids := range settings.people() {
		for _, id := range ids {
			roles[id.key(platform)] = max(role, roles[id.key(platform)])
		}
	}
	for key, role := range changes.Roles {
		roles[key] = role
	}
	for _, id := range settings.Blocked {
		roles[id.key(platform)] = Blocked
	}
	return roles
}

// RoleOf returns a person's role: their own if they have one, or else the
// highest of their Discord roles. Being blocked in either way prevails.
func (c *Channel) RoleOf(voter gate.Voter) Role {
	own, named := c.Roles[voter.Key()]
	best := Stranger
	for _, id := range voter.Roles {
		role := c.Roles["role:"+id]
		if role == Blocked {
			return Blocked
		}
		best = max(best, role)
	}
	if named {
		return own
	}
	return best
}
