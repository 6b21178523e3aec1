package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"elfbot/replyparse"
	"elfbot/store"
	"elfbot/tool"
)

// Grant is a standing answer.
type Grant struct {
	// ID is short enough to type, and unique within the channel.
	ID      string    `json:"id"`
	Kind    GrantKind `json:"kind"`
	Channel string    `json:"channel"`
	Agent   string    `json:"agent"`
	// Session, Project and Scope are set for a session grant.
	Project string     `json:"project,omitempty"`
	Session string     `json:"session,omitempty"`
	Scope   tool.Scope `json:"scope,omitzero"`
	// Fingerprint, Title and Class are set for an always grant, which never
	// covers effects of a worse class.
	Fingerprint string     `json:"fingerprint,omitempty"`
	Title       string     `json:"title,omitempty"`
	Class       tool.Class `json:"class,omitempty"`
	// Names is as in Terms, for an always grant.
	Names []string `json:"names,omitempty"`
	// Authors are those who approved, in order.
	Authors []tool.Person `json:"authors"`
	// AuthorRoles holds their roles on the platform at the time, by tool.Person.Key.
	AuthorRoles map[string][]string `json:"author_roles,omitempty"`
	Created     time.Time           `json:"created"`
	Expires     time.Time           `json:"expires,omitzero"`
}

// GrantKind is the answer that made a grant.
type GrantKind string

// The kinds of grant.
const (
	SessionGrant GrantKind = "session"
	AlwaysGrant  GrantKind = "always"
)

const (
	// grants is keyed by channel and ID, which follows from what a grant covers.
	grants store.Table[Grant] = "grants"
	// sessionGrants holds the key of each session grant, by agent and session.
	sessionGrants store.Table[string] = "session_grants"
)

// covering returns the grant, less its ID, authors and times, that an always
// would make for terms or, given a scope, that a session answer would.
func (t Terms) covering(kind GrantKind, scope tool.Scope) Grant {
	grant := Grant{Kind: kind, Channel: t.Channel, Agent: t.Agent}
	if kind == AlwaysGrant {
		grant.Fingerprint, grant.Title, grant.Class = t.Fingerprint, t.Title, t.Class
		grant.Names = t.Names
	} else {
		grant.Session, grant.Project, grant.Scope = t.Session, t.Project, scope
	}
	sum := sha256.Sum256([]byte(grant.reach()))
	grant.ID = hex.EncodeToString(sum[:6])
	return grant
}

// reach is all that a grant covers. An ID only finds a grant; this decides.
func (g Grant) reach() string {
	return store.Key(g.Channel, g.Agent, g.Fingerprint, g.Session, string(g.Scope.Kind), g.Scope.Name) + g.Project
}

func (g Grant) key() string { return store.Key(g.Channel, g.ID) }

func (g Grant) expired() bool { return !g.Expires.IsZero() && !time.Now().Before(g.Expires) }

// grantsFor returns the grants that every voter on a prompt agreed to.
func grantsFor(prompt Prompt) []Grant {
	kind := prompt.Votes[0].Kind
	if slices.ContainsFunc(prompt.Votes, func(v Vote) bool { return v.Kind != kind }) {
		return nil
	}
	var earned []Grant
	switch {
	case kind == replyparse.Always && prompt.Fingerprint != "":
		earned = []Grant{prompt.covering(AlwaysGrant, tool.Scope{})}
		if span := agreedSpan(prompt.Votes); span > 0 {
			earned[0].Expires = time.Now().Add(span)
		}
	case kind == replyparse.Session:
		for _, scope := range prompt.Scopes {
			earned = append(earned, prompt.covering(SessionGrant, scope))
		}
	}
	for i := range earned {
		earned[i].Created, earned[i].AuthorRoles = time.Now(), map[string][]string{}
		for _, vote := range prompt.Votes {
			earned[i].Authors = append(earned[i].Authors, vote.Voter.Person)
			if roles := vote.Voter.Roles; len(roles) > 0 {
				earned[i].AuthorRoles[vote.Voter.Key()] = roles
			}
		}
	}
	return earned
}

// agreedSpan is the shortest limit that a voter put on an always, or 0.
func agreedSpan(votes []Vote) (span time.Duration) {
	for _, vote := range votes {
		if vote.For > 0 && (span == 0 || vote.For < span) {
			span = vote.For
		}
	}
	return span
}

func putGrant(tx store.Tx, grant Grant) error {
	err := grants.Put(tx, grant.key(), grant)
	if grant.Kind == SessionGrant {
		err = errors.Join(err, sessionGrants.Put(tx, store.Key(grant.Agent, grant.Session, grant.ID), grant.key()))
	}
	return err
}

// Covers reports whether grants answer a call on these terms, and if so whose.
func (g *Gate) Covers(r store.Reader, terms Terms) (why tool.Decision, covered bool, err error) {
	settings, err := g.directory.GateSettings(r, terms.Channel)
	if err != nil || settings.needsCode(terms.Risk) {
		return why, false, err
	}
	if terms.Fingerprint != "" && settings.AllowAlways {
		if why, covered, err = g.granted(r, settings, terms, terms.covering(AlwaysGrant, tool.Scope{})); covered || err != nil {
			return why, covered, err
		}
	}
	for _, scope := range terms.Scopes {
		if why, covered, err = g.granted(r, settings, terms, terms.covering(SessionGrant, scope)); !covered {
			break
		}
	}
	return why, covered, err
}

// granted reports whether the wanted grant is in force. It holds only while
// its authors could answer the call themselves.
func (g *Gate) granted(r store.Reader, settings Settings, terms Terms, wanted Grant) (tool.Decision, bool, error) {
	grant, found, err := grants.Get(r, wanted.key())
	if err != nil || !found || grant.reach() != wanted.reach() || grant.expired() ||
		wanted.Kind == AlwaysGrant && !classWithin(terms.Class, grant.Class) {
		return tool.Decision{}, false, err
	}
	authors := slices.DeleteFunc(grant.Authors, func(author tool.Person) bool {
		standing, standingErr := g.standing(r, settings, terms, Voter{author, grant.AuthorRoles[author.Key()]})
		err = errors.Join(err, standingErr)
		return standing != Counted
	})
	if err != nil || len(authors) < settings.quorum(terms.Risk) {
		return tool.Decision{}, false, err
	}
	author := authors[len(authors)-1]
	return tool.Decision{
		Verdict: tool.Allow, Risk: terms.Risk, Layer: tool.LayerGrant, Rule: string(wanted.Kind) + "_grant",
		Subject: author.Label(), Detail: grant.ID, User: author,
	}, true, nil
}

// Authors returns those who made the grant that has an ID.
func (g *Gate) Authors(r store.Reader, channel, id string) ([]tool.Person, error) {
	grant, _, err := grants.Get(r, Grant{Channel: channel, ID: id}.key())
	return grant.Authors, err
}

// classWithin keeps apart approvals of measured and of unmeasured effects.
func classWithin(class, approved tool.Class) bool {
	if class == "" || approved == "" {
		return class == approved
	}
	return !class.WorseThan(approved)
}

// Grants returns a channel's grants, newest first.
func (g *Gate) Grants(r store.Reader, channel string) ([]Grant, error) {
	var live []Grant
	err := grants.Scan(r, store.Span{Prefix: store.Key(channel)}, func(_ string, grant Grant) bool {
		if !grant.expired() {
			live = append(live, grant)
		}
		return true
	})
	slices.SortStableFunc(live, func(a, b Grant) int { return b.Created.Compare(a.Created) })
	return live, err
}

// AllGrants stands for every grant of a channel, in place of an ID.
const AllGrants = "all"

// Revoke removes the one grant of a channel whose ID begins with id, or
// AllGrants, and returns what it removed.
func (g *Gate) Revoke(tx store.Tx, channel, id string) ([]Grant, error) {
	const shortestID = 4
	id = strings.ToLower(id)
	found, err := g.Grants(tx, channel)
	if id != AllGrants {
		found = slices.DeleteFunc(found, func(grant Grant) bool { return !strings.HasPrefix(grant.ID, id) })
	}
	if err != nil || id != AllGrants && (len(found) != 1 || len(id) < shortestID) {
		return nil, err
	}
	return dropGrants(tx, found), nil
}

// RevokeNaming removes the grants of a channel that cover a program or a tool, and returns them.
func (g *Gate) RevokeNaming(tx store.Tx, channel, name string) ([]Grant, error) {
	found, err := g.Grants(tx, channel)
	if err != nil {
		return nil, err
	}
	return dropGrants(tx, slices.DeleteFunc(found, func(grant Grant) bool { return !grant.names(name) })), nil
}

// names takes a program's path for its last element.
func (g Grant) names(name string) bool {
	used := g.Names
	switch {
	case g.Scope.Kind == tool.ScopeTool:
		used = []string{g.Scope.Name}
	case g.Scope.Kind == tool.ScopeCommand:
		program, _, _ := strings.Cut(g.Scope.Name, " ")
		used = []string{tool.Bash, program}
	case g.Scope.Kind == tool.ScopeHost:
		used = []string{"WebFetch"}
	case g.Scope.Kind == tool.ScopeEdits:
		used = []string{tool.Bash, tool.Write, tool.Edit}
	case used == nil:
		used = strings.Fields(g.Title) // older grants list no names
	}
	return slices.ContainsFunc(used, func(other string) bool { return path.Base(other) == path.Base(name) })
}

func dropGrants(tx store.Tx, found []Grant) []Grant {
	for _, grant := range found {
		grants.Delete(tx, grant.key())
		sessionGrants.Delete(tx, store.Key(grant.Agent, grant.Session, grant.ID))
	}
	return found
}

// Banish withdraws an agent's prompts in a channel, and removes and returns its grants there.
func (g *Gate) Banish(tx store.Tx, channel, agent string, why tool.Decision) ([]Grant, error) {
	pending, err := g.Pending(tx, channel)
	// From the back, so that none of them is opened from the queue.
	for _, prompt := range slices.Backward(pending) {
		if err == nil && prompt.Agent == agent {
			err = g.Withdraw(tx, prompt.ID, why)
		}
	}
	if err != nil {
		return nil, err
	}
	found, err := g.Grants(tx, channel)
	return dropGrants(tx, slices.DeleteFunc(found, func(grant Grant) bool { return grant.Agent != agent })), err
}

// EndSession removes the grants of an agent's session.
func (g *Gate) EndSession(tx store.Tx, agent, session string) error {
	rows, err := sessionGrants.List(tx, store.Span{Prefix: store.Key(agent, session)}, 0)
	for _, row := range rows {
		grants.Delete(tx, row.Value)
		sessionGrants.Delete(tx, row.Key)
	}
	return err
}

// PruneGrants removes the expired grants among the next few after a key, and
// returns the key to go on from, or "" at the end.
func (g *Gate) PruneGrants(tx store.Tx, after string) (string, error) {
	const batch = 200
	rows, err := grants.List(tx, store.Span{After: after}, batch)
	for _, row := range rows {
		if row.Value.expired() {
			grants.Delete(tx, row.Key)
		}
	}
	if len(rows) < batch {
		return "", err
	}
	return rows[batch-1].Key, err
}
