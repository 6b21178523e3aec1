package pipeline

import (
	"errors"
	"strconv"
	"time"

	"elfbot/gate"
	"elfbot/internal/audit"
	"elfbot/internal/i18n"
	"elfbot/store"
	"elfbot/tool"
)

// finish ends a call that is in the store, and wakes those who wait for it.
func (p *Pipeline) finish(tx store.Tx, record *Record, status tool.Status) error {
	lives.Delete(tx, record.Key().String())
	tx.Signal(record.Key().topic())
	return p.file(tx, record, status)
}

// file gives a call its final status. Every call ends here.
func (p *Pipeline) file(tx store.Tx, record *Record, status tool.Status) error {
	key := record.Key()
	record.Status = status
	record.dropContent()
	if status != tool.Done && record.Change != nil {
		// The output would tell of changes that were never made.
		record.Result = nil
	}
	ended := *record
	tx.OnCommit(func() {
		p.Observer.Finished(status, ended.Why())
		p.peers.remember(&ended)
	})
	err := errors.Join(
		records.Put(tx, key.String(), *record),
		finished.Put(tx, store.Key(store.Ordinal(time.Now().UnixNano()), key.Agent, key.ID), key))
	if err == nil && record.Undoable() {
		err = undoables.Put(tx, record.undoKey(), undoable{key, record.Change.Layer, time.Now()})
	}
	if err == nil && record.Prompt != "" {
		err = p.Gate.Withdraw(tx, record.Prompt, record.Decision)
	}
	if err == nil && status != tool.Allowed {
		err = p.Audit.Append(tx, finalEvent(record))
	}
	if err != nil {
		return err
	}
	prompt, err := p.promptOf(tx, record)
	if err != nil {
		return err
	}
	return p.Messenger.Finished(tx, record, prompt)
}

// promptOf returns nil for a call that has no prompt.
func (p *Pipeline) promptOf(r store.Reader, record *Record) (*gate.Prompt, error) {
	if record.Prompt == "" {
		return nil, nil
	}
	prompt, err := p.Gate.Prompt(r, record.Prompt)
	if errors.Is(err, gate.ErrNoPrompt) {
		return nil, nil
	}
	return &prompt, err
}

// halt ends a pending call, or has a running one killed.
func (p *Pipeline) halt(tx store.Tx, key Key, why tool.Decision) error {
	record, err := Load(tx, key)
	if err != nil || record.Status.Final() {
		return err
	}
	if record.Status == tool.Running {
		state, _, err := lives.Get(tx, key.String())
		state.Halt = &why
		return errors.Join(err, lives.Put(tx, key.String(), state), summon(tx, &record))
	}
	status := tool.Cancelled
	if why.Layer == tool.LayerStop || why.Layer == tool.LayerBudget {
		status = tool.Denied
	}
	return p.dismiss(tx, &record, status, why)
}

// dismiss ends a call from outside its trip, and has its node clean up.
func (p *Pipeline) dismiss(tx store.Tx, record *Record, status tool.Status, why tool.Decision) error {
	record.Decision = why
	return errors.Join(p.finish(tx, record, status), summon(tx, record))
}

func eventOf(kind audit.Type, record *Record, why tool.Decision) audit.Event {
	call := record.Call
	event := audit.Event{
		Type: kind, Channel: call.Channel, Agent: call.Agent, Session: call.Session, Call: call.ID,
		Tool: call.Tool, Subject: call.Subject(), Outcome: record.Status,
		Layer: why.Layer, Rule: why.Rule, User: why.User, Risk: why.Risk,
	}
	if why.Verdict == tool.Deny || why.User.ID != "" {
		event.Detail = i18n.English.Reason(why).String()
	}
	if record.Change != nil {
		event.Class = record.Change.Effects.Class
	}
	return event
}

func finalEvent(record *Record) audit.Event {
	event := eventOf(audit.Execution, record, record.Decision)
	switch layer := record.Decision.Layer; {
	case record.Status == tool.Expired:
		event.Type = audit.PermissionTimeout
	case record.Status == tool.Cancelled:
		event.Type = audit.CallCancelled
	case record.Status == tool.Done && record.Result != nil:
		event.Detail = "exit " + strconv.Itoa(record.Result.ExitCode)
	case record.Status == tool.Failed || record.Status == tool.Interrupted:
		event.Detail = i18n.English.Reason(record.Why()).String()
	case layer == tool.LayerFirewall:
		event.Type = audit.FirewallBlock
	case layer == tool.LayerBudget:
		event.Type = audit.RateLimited
	case layer == tool.LayerGate:
		event.Type = audit.PermissionDenied
	case record.Status == tool.Denied:
		event.Type = audit.CommandBlocked
	}
	return event
}

// gateWatcher moves a call on when its prompt closes.
type gateWatcher struct{ *Pipeline }

func (w gateWatcher) Changed(tx store.Tx, prompt gate.Prompt) error {
	return w.Messenger.Changed(tx, prompt)
}

func (w gateWatcher) Overdue(tx store.Tx, prompt gate.Prompt) error {
	return w.Messenger.Overdue(tx, prompt)
}

func (w gateWatcher) Granted(tx store.Tx, grant gate.Grant) error {
	return w.Audit.Append(tx, GrantEvent(audit.GrantCreated, grant, grant.Authors[len(grant.Authors)-1]))
}

// GrantEvent is the audit record of a person making or revoking a grant.
func GrantEvent(kind audit.Type, grant gate.Grant, by tool.Person) audit.Event {
	event := audit.Event{
		Type: kind, Channel: grant.Channel, Agent: grant.Agent, Session: grant.Session, Subject: grant.Title,
		Layer: tool.LayerGrant, Rule: string(grant.Kind) + "_grant", User: by, Detail: grant.ID,
	}
	if grant.Kind == gate.SessionGrant {
		event.Scopes = []tool.Scope{grant.Scope}
	}
	return event
}

func (w gateWatcher) Closed(tx store.Tx, prompt gate.Prompt) error {
	key := Key{prompt.Agent, prompt.CallID}
	record, found, err := records.Get(tx, key.String())
	if err != nil || !found || record.Status != tool.Pending || record.Prompt != prompt.ID {
		return err
	}
	why := prompt.Outcome.Decision
	if ending := prompt.Outcome.Ending; ending == gate.Approved || ending == gate.Refused {
		tx.OnCommit(func() { w.Observer.Answered(prompt.Outcome.At.Sub(prompt.Asked)) })
	}
	switch prompt.Outcome.Ending {
	case gate.Approved:
		record.Approved, record.Decision = true, why
		if err := w.Audit.Append(tx, eventOf(audit.PermissionGranted, &record, why)); err != nil {
			return err
		}
	case gate.Covered:
	case gate.Expired:
		return w.dismiss(tx, &record, tool.Expired, why)
	case gate.Undelivered:
		return w.dismiss(tx, &record, tool.Failed, why)
	default:
		return w.dismiss(tx, &record, tool.Denied, why)
	}
	state, _, err := lives.Get(tx, key.String())
	state.Asking = false
	return errors.Join(err, lives.Put(tx, key.String(), state), records.Put(tx, key.String(), record), summon(tx, &record))
}
