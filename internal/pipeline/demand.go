package pipeline

import (
	"errors"
	"slices"
	"strings"

	"elfbot/gate"
	"elfbot/internal/mask"
	"elfbot/internal/promote"
	"elfbot/tool"
)

// demand is what the stages so far want done with a call.
type demand struct {
	tool.Decision
	// scopes is what a session answer would cover, when the verdict is to ask.
	scopes []tool.Scope
}

// and returns the stricter of two demands. Where both ask, the second gives
// the reason, and a session grant must cover both.
func (d demand) and(other demand) demand {
	switch {
	case d.Verdict < other.Verdict:
		return d
	case d.Verdict > other.Verdict:
		return other
	case len(d.scopes) == 0 || len(other.scopes) == 0:
		other.scopes = nil
	default:
		for _, scope := range d.scopes {
			if !slices.Contains(other.scopes, scope) {
				other.scopes = append(slices.Clip(other.scopes), scope)
			}
		}
	}
	other.Risk = max(d.Risk, other.Risk)
	return other
}

// demandOf sums up the policy, the measured effects and the guardian.
func (t *trip) demandOf(record *Record) demand {
	need := demand{t.ruling.Decision, t.ruling.Scopes}
	if t.proposal != nil {
		return demand{Decision: t.proposal.Decision}
	}
	if change := record.Change; change != nil {
		need = t.withEffects(need, change)
	}
	if review := record.Review; review != nil {
		// A rehearsal comes before the question, so that the question can show it.
		if review.Decision.Verdict == tool.Deny || review.Decision.Verdict == tool.Ask && need.Verdict != tool.Rehearse {
			need = demand{Decision: review.Decision}.and(need)
		}
		if need.Risk = max(need.Risk, review.Opinion.Risk); need.Risk >= tool.RiskHigh {
			need.scopes = nil
		}
	}
	return need
}

func touchesProtected(path string) tool.Decision {
	return tool.Decision{Risk: tool.RiskHigh, Layer: tool.LayerRehearsal, Rule: "changes_protected_path", Subject: path}
}

func (t *trip) withEffects(need demand, change *Change) demand {
	if change.Protected != "" {
		return demand{Decision: touchesProtected(change.Protected)}
	}
	class, rules := change.Effects.Class, t.channel.Promote.Rules
	effects := demand{Decision: rules.ForFiles(class, t.ruling.EditsApply)}
	if !change.Rehearsed {
		// The policy has judged a Write or an Edit; an admin's rule can only tighten that.
		if class == tool.ClassDestructive {
			need.scopes = nil
		}
		if _, ruled := rules.Ruled(class); !ruled || effects.Verdict == tool.Allow {
			return need
		}
	}
	if promote.IsEdit(class) {
		effects.scopes = []tool.Scope{{Kind: tool.ScopeEdits}}
	}
	if effects.Verdict == tool.Ask && t.ruling.Unattended {
		effects.Verdict = tool.Allow
	}
	if need.Verdict == tool.Rehearse {
		return effects
	}
	return need.and(effects)
}

func (s *pass) demand() demand { return s.demandOf(s.record) }

func (s *pass) terms(need demand) gate.Terms {
	call := s.record.Call
	terms := gate.Terms{
		Channel: call.Channel, Agent: call.Agent, Session: call.Session, CallID: call.ID,
		Requester: call.Requester, Title: Title(call), Risk: need.Risk,
	}
	if s.record.Change != nil {
		terms.Class = s.record.Change.Effects.Class
	}
	if !s.ruling.EveryTime && s.proposal == nil {
		terms.Fingerprint, terms.Scopes = s.fingerprint, need.scopes
	}
	return terms
}

func (s *pass) question(need demand) (gate.Question, error) {
	record := s.record
	question := gate.Question{
		Call: record.Call, Why: need.Decision, Diff: s.diff, Confined: s.box.HoldsFiles,
		Network: s.ruling.Network, Unfenced: s.ruling.Network && s.box.HoldsFiles && !s.box.FencesNetwork,
	}
	if record.Prompt != "" {
		// The grant that closed the last prompt has gone again.
		last, err := s.Gate.Question(s.tx, record.Prompt)
		if err := errors.Join(err, s.Gate.Forget(s.tx, record.Prompt)); err != nil {
			return question, err
		}
		if question.Diff == "" {
			question.Diff = last.Diff
		}
	}
	if record.Review != nil {
		question.Opinion = &record.Review.Opinion
	}
	if s.proposal != nil {
		question.Proposal, question.Diff, question.Confined = s.proposal.Text, s.proposal.Diff, true
	} else if change := record.Change; change != nil {
		question.Effects, question.Rehearsed = &change.Effects, change.Rehearsed
		if change.Rehearsed {
			question.ExitCode, question.NoUndo = record.Result.ExitCode, change.NoUndo
		}
	}
	if question.Diff != "" {
		question.Call.Args.Content, question.Call.Args.OldString, question.Call.Args.NewString = "", "", ""
	}
	return question, nil
}

// Title names a call in one short line that is safe to show.
func Title(call tool.Call) string {
	const longest = 80
	title := call.Subject()
	if call.Tool != tool.Bash {
		title = call.Tool + " " + title
	}
	// Cutting before masking could leave half a secret; masking it all is wasted work.
	title = title[:min(len(title), 64*longest)]
	runes := []rune(mask.Visible(strings.Join(strings.Fields(mask.Secrets(title)), " ")))
	if len(runes) > longest {
		return string(runes[:longest-1]) + "…"
	}
	return string(runes)
}
