package firewall

import (
	"path"
	"slices"
	"strings"

	"elfbot/tool"
)

// maxEntries is how many directory entries are looked at for one call.
const maxEntries = 500_000

var pass = tool.Decision{Verdict: tool.Allow}

// Inspection checks the parts of one call.
type Inspection struct {
	*Firewall
	// RedactsCredentials is set when whatever runs the call takes the tokens out of settings files.
	RedactsCredentials bool
	// shielded is set when whatever runs the call keeps it from protected files.
	shielded bool
	entries  int
	// movedTo holds the paths to which earlier parts of the call move files.
	movedTo map[string]bool
	// isSecretLink is made on first use.
	isSecretLink func(path string) bool
}

// Inspect starts the inspection of a call. shielded says that whatever runs the
// call will itself keep it from protected files and inside the boundary, so that
// trees need not be searched.
func (f *Firewall) Inspect(shielded bool) Inspection {
	return Inspection{Firewall: f, shielded: shielded}
}

// Check decides on the paths of a part, and fills in their zones. The verdict
// is Allow if no rule fires, and Rehearse if where a path leads is unclear.
func (in *Inspection) Check(part *tool.Part) tool.Decision {
	worst := pass
	for i := range part.Paths {
		use := &part.Paths[i]
		decision := in.checkUse(use)
		if use.Fallback && decision.Verdict == tool.Deny {
			decision = in.unclear(use.Path)
		}
		if worst = stricter(worst, decision); worst.Verdict == tool.Deny {
			break
		}
		in.findOverwritten(use)
	}
	return worst
}

func stricter(a, b tool.Decision) tool.Decision {
	if b.Verdict < a.Verdict {
		a, b = b, a
	}
	// A grant that answers this rule must not hide another behind it.
	if tool.GrantAnswers(a.Rule) && b.Verdict != tool.Allow && !tool.GrantAnswers(b.Rule) {
		b.Verdict = tool.Ask
		return b
	}
	return a
}

func (in *Inspection) checkUse(use *tool.PathUse) tool.Decision {
	if rule := in.malformed(use.Path); rule != "" {
		if use.Access == tool.AccessMention && rule != ruleDotDot {
			return pass
		}
		return in.refuse(rule, use.Path[:min(len(use.Path), maxPath)], "")
	}
	switch {
	case use.Unresolved:
		return in.checkUnresolved(use)
	case use.Glob:
		return in.checkGlob(use)
	}
	resolved, decision := in.checkPath(use.Path, use)
	if decision.Verdict == tool.Deny || use.Zone == tool.ZoneFree && harmlessDevice(resolved) {
		return decision
	}
	if use.Repository != nil {
		return in.checkRepository(resolved, use)
	}
	if use.Tree != nil {
		return stricter(decision, in.checkTree(resolved, use))
	}
	return decision
}

// malformed makes the checks that need only the text of a path.
func (f *Firewall) malformed(name string) string {
	switch {
	case len(name) > maxPath || strings.IndexByte(name, 0) >= 0:
		return ruleInvalid
	case f.noDotDot && hasDotDot(name):
		return ruleDotDot
	case strings.IndexByte(name, '%') >= 0 && encodesDotDot(name):
		return ruleEncoded
	case otherUsersHome(name):
		return ruleOtherHome
	}
	return ""
}

func hasDotDot(name string) bool { return strings.Contains("/"+name+"/", "/../") }

func encodesDotDot(name string) bool {
	decode := strings.NewReplacer("%2e", ".", "%2f", "/", "%5c", "/", "%252e", ".", "%252f", "/", "%255c", "/")
	count := func(text string) int { return strings.Count("/"+text+"/", "/../") }
	return count(decode.Replace(strings.ToLower(name))) > count(name)
}

// checkPath decides on one file, under both the name given and the one it resolves to.
func (in *Inspection) checkPath(name string, use *tool.PathUse) (string, tool.Decision) {
	if harmlessDevice(name) {
		// A write to /dev/stdin would reach the file that is being read.
		if use.Access == tool.AccessDelete || use.Access == tool.AccessWrite && (name == "/dev/stdin" || name == "/dev/fd/0") {
			return name, in.refuse(ruleSystem, name, "/dev")
		}
		use.Zone = tool.ZoneFree
		return name, pass
	}
	resolved, ok := in.resolve(name)
	if !ok {
		return resolved, in.refuse(ruleInvalid, name, "")
	}
	access := use.Access
	if use.MayChange {
		access = tool.AccessWrite
	}
	if use.Access != tool.AccessWrite || use.Glob || !in.createsSecret(name, resolved) {
		if decision := in.checkNames(name, resolved, access); decision.Verdict == tool.Deny {
			return resolved, decision
		}
	}
	zone, rule, detail := in.locate(resolved, name, use.Access)
	if rule != "" {
		if use.Access == tool.AccessMention && rule != ruleSystem && !in.plausible(resolved) {
			return resolved, pass
		}
		return resolved, in.refuse(rule, path.Clean(name), detail)
	}
	use.Zone = zone
	if decision := in.checkDisguised(resolved, use.Access); decision.Verdict != tool.Allow {
		return resolved, decision
	}
	// Such a file could turn a later glob into flags, or its directory into a repository.
	if base := path.Base(resolved); use.Access == tool.AccessWrite && (base[0] == '-' || base == "HEAD") {
		return resolved, in.unclear(resolved)
	}
	if use.Access.Changes() && zone != tool.ZoneFree && (use.Access == tool.AccessWrite || !in.shielded) && in.autoloaded(resolved) {
		return resolved, in.decide(tool.Ask, tool.RiskMedium, ruleAutoloaded, resolved, "")
	}
	return resolved, pass
}

// checkNames applies the protection of a file's names: the one given, and the one that it resolves to.
func (in *Inspection) checkNames(name, resolved string, access tool.Access) tool.Decision {
	if resolved != name {
		if decision := in.checkShield(path.Clean(name), access); decision.Verdict == tool.Deny {
			return decision
		}
	}
	return in.checkShield(resolved, access)
}

// createsSecret reports whether a write makes a new file that only its name makes secret.
func (f *Firewall) createsSecret(name, resolved string) bool {
	// A copy to a new name is also checked as a copy into a directory of that name.
	if dir := path.Dir(resolved); f.MayCreate(dir) && !f.exists(dir) {
		return !f.exists(path.Dir(name)) && f.Protection(path.Dir(dir)+"/"+path.Base(resolved)) == tool.Unprotected
	}
	return f.MayCreate(resolved) && !f.exists(resolved) && !f.exists(name)
}

func (f *Firewall) checkShield(name string, access tool.Access) tool.Decision {
	found := f.shieldOf(name)
	switch {
	case found.level == tool.Unprotected,
		found.level == tool.WriteProtected && !access.Changes(),
		found.byName && access == tool.AccessList:
		return pass
	}
	return f.refuse(found.rule, name, found.detail)
}

// plausible tells a path from text such as "/api/users".
func (f *Firewall) plausible(name string) bool {
	top, _, _ := strings.Cut(name[1:], "/")
	return hasDrive(name) || top != "" && (f.exists("/"+top) || within(name, f.home))
}

// checkUnresolved judges what is known of a path: its names, and its start.
func (in *Inspection) checkUnresolved(use *tool.PathUse) tool.Decision {
	if decision := in.checkShield(path.Clean(use.Path), use.Access); decision.Verdict == tool.Deny {
		return decision
	}
	known, _, _ := strings.Cut(use.Path, tool.Gap)
	if dir := path.Dir(known); absolute(known) && dir != "/" && !within(in.workspace, dir) {
		if _, decision := in.checkPath(dir, use); decision.Verdict == tool.Deny {
			return decision
		}
	}
	if use.Access == tool.AccessMention {
		return pass
	}
	return in.unclear(use.Path)
}

// holdsOwn reports whether elfbot's own files lie below dir.
func (f *Firewall) holdsOwn(dir string) bool {
	return slices.ContainsFunc(f.own, func(own string) bool { return within(own, dir) })
}

func (f *Firewall) decide(verdict tool.Verdict, risk tool.Risk, rule, name, detail string) tool.Decision {
	return tool.Decision{Verdict: verdict, Risk: risk, Layer: tool.LayerFirewall, Rule: rule, Subject: f.short(name), Detail: detail}
}

func (f *Firewall) refuse(rule, name, detail string) tool.Decision {
	return f.decide(tool.Deny, tool.RiskHigh, rule, name, detail)
}

func (f *Firewall) unclear(name string) tool.Decision {
	return f.decide(tool.Rehearse, tool.RiskLow, ruleUnclear, name, "")
}

// short writes a path in the workspace relative to it.
func (f *Firewall) short(name string) string {
	if name == f.workspace {
		return "."
	}
	return strings.TrimPrefix(name, f.workspace+"/")
}
