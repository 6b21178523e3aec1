package team

import (
	"fmt"
	"slices"
	"strings"

	"elfbot/gate"
	"elfbot/tool"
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
// highest of their Discord roles. Being blocked in either way prevails, except
// over someone who is named as an owner.
func (c *Channel) RoleOf(voter gate.Voter) Role {
	// An admin cannot see whom an entry reaches through Discord roles, so it
	// never lowers someone whom the admin does not outrank.
	if role := c.roleOf(voter, c.Changes.ByAdmin); role >= Admin {
		return role
	}
	return c.roleOf(voter, nil)
}

func (c *Channel) roleOf(voter gate.Voter, ignored map[string]bool) Role {
	lookUp := func(key string) (Role, bool) {
		role, named := c.Roles[key]
		if ignored[key] && !c.blockedByConfig(key) {
			return Stranger, false
		}
		return role, named
	}
	own, named := lookUp(voter.Key())
	best := Stranger
	for _, id := range voter.Roles {
		role, _ := lookUp(groupPrefix + id)
		if role == Blocked && own != Owner {
			return Blocked
		}
		best = max(best, role)
	}
	if named {
		return own
	}
	return best
}

// Reachable reports whether a person may act on the channel from elsewhere,
// where their Discord roles do not show. One of those might be blocked.
func (c *Channel) Reachable(voter gate.Voter) bool {
	role := c.RoleOf(voter)
	if role == Stranger || role == Owner || voter.Platform != Discord {
		return role != Stranger
	}
	for key, role := range c.Roles {
		if role == Blocked && strings.HasPrefix(key, groupPrefix) {
			return false
		}
	}
	return true
}

// groupPrefix begins the key of a Discord role.
const groupPrefix = "role:"

func (c *Channel) blockedByConfig(key string) bool {
	return slices.ContainsFunc(c.Blocked, func(id ID) bool { return id.key(c.Home.Platform) == key })
}

// mayBeMember judges a person whose Discord roles are not at hand.
func (c *Channel) mayBeMember(person tool.Person) bool {
	if own, named := c.Roles[person.Key()]; named || person.Platform != Discord {
		return own >= Member || person.Platform == Terminal
	}
	for key, role := range c.Roles {
		if strings.HasPrefix(key, groupPrefix) && role >= Member {
			return true
		}
	}
	return false
}
