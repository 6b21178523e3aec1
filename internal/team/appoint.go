package team

import (
	"errors"
	"maps"
	"strings"

	"elfbot/gate"
	"elfbot/store"
)

// The reasons for which Appoint changes nothing.
var (
	ErrOutranked       = errors.New("a role is given and taken only by someone who outranks it")
	ErrLastOwner       = errors.New("the last owner cannot be removed")
	ErrBlockedByConfig = errors.New("the config blocks them")
)

// PersonKey reads an id, "platform:id", "role:id" or a Discord mention, as
// typed on a platform, and returns its key in Channel.Roles.
func PersonKey(text, platform string) (key string, ok bool) {
	if mention, closed := strings.CutSuffix(text, ">"); closed {
		text = strings.NewReplacer("<@&", groupPrefix, "<@!", Discord+":", "<@", Discord+":").Replace(mention)
	}
	key = ID(strings.ToLower(text)).key(platform)
	kind, number, _ := strings.Cut(key, ":")
	known := kind == Telegram || kind == Discord || kind+":" == groupPrefix
	return key, known && ID(number).numeric() && number[0] > '0'
}

// Appointment is a change of someone's role.
type Appointment struct {
	By gate.Voter
	// Key is as in Channel.Roles.
	Key  string
	Role Role
	// Reset gives them what the config says, in place of Role.
	Reset bool
}

// Appoint changes a role in a channel, and returns it as it was and now is.
func (d *Directory) Appoint(tx store.Tx, name string, a Appointment) (was, now Role, err error) {
	channel, err := d.Channel(tx, name)
	if err != nil {
		return was, now, err
	}
	rank := channel.RoleOf(a.By)
	was, named := channel.Roles[a.Key]
	if a.Key == a.By.Key() {
		was = rank
	}
	change := func(c *Changes) {
		c.Roles[a.Key] = a.Role
		if a.Reset {
			delete(c.Roles, a.Key)
		}
		if a.Reset || rank == Owner {
			delete(c.ByAdmin, a.Key)
		} else if !named {
			c.ByAdmin[a.Key] = true
		}
	}
	draft := channel.Changes
	draft.Roles, draft.ByAdmin = map[string]Role{}, map[string]bool{}
	maps.Copy(draft.Roles, channel.Changes.Roles)
	maps.Copy(draft.ByAdmin, channel.Changes.ByAdmin)
	change(&draft)
	after := newChannel(channel.setup, channel.configured, draft)
	now = after.Roles[a.Key]
	// Dropping an owner's entry could hand back any rank, through a Discord role.
	undoesOwner := a.Reset && named && !channel.Changes.ByAdmin[a.Key]
	switch {
	case rank < Admin, rank < Owner && (max(was, now, a.Role) >= rank || undoesOwner):
		return was, now, ErrOutranked
	case channel.blockedByConfig(a.Key):
		return was, now, ErrBlockedByConfig
	case rank == Owner && after.RoleOf(a.By) != Owner && !after.namesAnOwner():
		return was, now, ErrLastOwner
	}
	return was, now, d.Change(tx, name, change)
}

// namesAnOwner leaves out Discord roles, which nobody need hold.
func (c *Channel) namesAnOwner() bool {
	for key, role := range c.Roles {
		if role == Owner && !strings.HasPrefix(key, groupPrefix) {
			return true
		}
	}
	return false
}
