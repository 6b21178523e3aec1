package pipeline

import (
	"errors"

	"elfbot/gate"
	"elfbot/internal/audit"
	"elfbot/store"
	"elfbot/tool"
)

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
