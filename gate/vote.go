package gate

import (
	"errors"
	"slices"
	"strings"

	"elfbot/replyparse"
	"elfbot/store"
	"elfbot/tool"
)

// Receipt says what became of a vote.
type Receipt uint8

// The receipts. Only Decided and Counted change anything.
const (
	// NotApprover: the voter may not answer in the prompt's channel.
	NotApprover Receipt = iota
	// NotTheirs: the channel's answerers setting leaves the voter out.
	NotTheirs
	// TooLate: the prompt had already closed.
	TooLate
	// AlwaysIsOff: the channel keeps no permanent grants.
	AlwaysIsOff
	// NeedsCode: a yes to this prompt must be Proven.
	NeedsCode
	// Counted: the prompt needs more approvers.
	Counted
	Decided
)

// Cast records a vote, and returns the prompt as it then stands. The first
// no, or the yes that meets the quorum, closes the prompt.
func (g *Gate) Cast(tx store.Tx, id string, vote Vote) (Receipt, Prompt, error) {
	prompt, err := g.Prompt(tx, id)
	if err != nil {
		return NotApprover, prompt, err
	}
	receipt, err := g.cast(tx, prompt, vote)
	if err != nil {
		return NotApprover, prompt, err
	}
	prompt, err = g.Prompt(tx, id)
	return receipt, prompt, err
}

func (g *Gate) cast(tx store.Tx, prompt Prompt, vote Vote) (Receipt, error) {
	settings, err := g.directory.GateSettings(tx, prompt.Channel)
	if err != nil {
		return NotApprover, err
	}
	if standing, err := g.standing(tx, settings, prompt.Terms, vote.Voter); err != nil || standing != Counted {
		return standing, err
	}
	switch {
	case prompt.State != Open:
		return TooLate, nil
	case prompt.overdue():
		return TooLate, g.expire(tx, prompt)
	case vote.Kind == replyparse.No:
		return Decided, g.refuse(tx, prompt, vote)
	case vote.Kind == replyparse.Always && !settings.AllowAlways:
		return AlwaysIsOff, nil
	case vote.Kind != replyparse.Yes && vote.Kind != replyparse.Session && vote.Kind != replyparse.Always:
		return NotApprover, errors.New("a vote needs an answer")
	case settings.needsCode(prompt.Risk) && !vote.Proven:
		return NeedsCode, nil
	}
	earlier, err := g.standingVotes(tx, settings, prompt)
	if err != nil {
		return NotApprover, err
	}
	earlier = slices.DeleteFunc(earlier, func(v Vote) bool { return v.Voter.Key() == vote.Voter.Key() })
	prompt.Votes = append(earlier, vote)
	prompt.follow(settings)
	if len(prompt.Votes) < prompt.Quorum {
		return Counted, g.save(tx, prompt)
	}
	return Decided, g.approve(tx, prompt)
}

// standing returns Counted for a voter whose word counts on a call.
func (g *Gate) standing(r store.Reader, settings Settings, terms Terms, voter Voter) (Receipt, error) {
	approver, err := g.directory.MayApprove(r, terms.Channel, voter)
	switch {
	case err != nil || !approver:
		return NotApprover, err
	case !settings.admits(terms.Requester, voter.Person):
		return NotTheirs, nil
	}
	return Counted, nil
}

// standingVotes leaves out the votes of people who have since lost their role,
// and those that lack a one-time code which has since become required.
func (g *Gate) standingVotes(r store.Reader, settings Settings, prompt Prompt) ([]Vote, error) {
	var votes []Vote
	for _, vote := range prompt.Votes {
		standing, err := g.standing(r, settings, prompt.Terms, vote.Voter)
		if err != nil {
			return nil, err
		}
		if standing == Counted && (vote.Proven || !settings.needsCode(prompt.Risk)) {
			votes = append(votes, vote)
		}
	}
	return votes, nil
}

// StillApproved reports whether the votes that approved a prompt would do so
// now, and whether its requester could still ask.
func (g *Gate) StillApproved(r store.Reader, id string) (bool, error) {
	prompt, err := g.Prompt(r, id)
	if err != nil {
		return false, err
	}
	settings, err := g.directory.GateSettings(r, prompt.Channel)
	if err != nil {
		return false, err
	}
	if prompt.Requester.ID != "" {
		if may, err := g.directory.MayRequest(r, prompt.Channel, prompt.Requester); !may || err != nil {
			return false, err
		}
	}
	votes, err := g.standingVotes(r, settings, prompt)
	return prompt.Outcome.Ending == Approved && len(votes) >= settings.quorum(prompt.Risk), err
}

func (g *Gate) refuse(tx store.Tx, prompt Prompt, vote Vote) error {
	why := tool.Decision{
		Risk: prompt.Risk, Layer: tool.LayerGate, Rule: "person_refused",
		Subject: vote.Voter.Label(), Detail: vote.Reason, User: vote.Voter.Person,
	}
	if vote.Reason != "" {
		why.Rule = "person_refused_because"
	}
	return g.close(tx, prompt, Outcome{Ending: Refused, Decision: why})
}

func (g *Gate) approve(tx store.Tx, prompt Prompt) error {
	names := make([]string, len(prompt.Votes))
	for i, vote := range prompt.Votes {
		names[i] = vote.Voter.Label()
	}
	why := tool.Decision{
		Verdict: tool.Allow, Risk: prompt.Risk, Layer: tool.LayerGate, Rule: "person_allowed",
		Subject: strings.Join(names, ", "), User: prompt.Votes[len(prompt.Votes)-1].Voter.Person,
	}
	earned := grantsFor(prompt)
	if len(earned) > 0 {
		why.Rule = "person_allowed_" + string(earned[0].Kind)
		if span := agreedSpan(prompt.Votes); span > 0 && earned[0].Kind == AlwaysGrant {
			why.Rule, why.Detail = "person_allowed_for", tool.Duration(span).String()
		}
	}
	for _, grant := range earned {
		if err := errors.Join(putGrant(tx, grant), g.observer.Granted(tx, grant)); err != nil {
			return err
		}
	}
	// Covered prompts close first, so that none of them is opened from the queue.
	if len(earned) > 0 {
		if err := g.closeCovered(tx, prompt); err != nil {
			return err
		}
	}
	return g.close(tx, prompt, Outcome{Ending: Approved, Decision: why})
}

// closeCovered spares people the prompts that a new grant has just answered.
func (g *Gate) closeCovered(tx store.Tx, answered Prompt) error {
	pending, err := g.Pending(tx, answered.Channel)
	if err != nil {
		return err
	}
	for _, other := range slices.Backward(pending) {
		if other.ID == answered.ID {
			continue
		}
		why, covered, err := g.Covers(tx, other.Terms)
		if err == nil && covered {
			// Closing the last one may have opened this one.
			other, err = g.Prompt(tx, other.ID)
		}
		if err == nil && covered {
			err = g.close(tx, other, Outcome{Ending: Covered, Decision: why})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
