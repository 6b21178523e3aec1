package gate

import (
	"errors"
	"slices"
	"time"

	"elfbot/channels"
	"elfbot/replyparse"
	"elfbot/store"
	"elfbot/tool"
)

// board is what is going on in one place.
type board struct {
	Open       []string  `json:"open,omitempty"`
	LastClosed time.Time `json:"last_closed,omitzero"`
	// Stalled is when a deadline was last found long past, as after the machine has slept.
	Stalled time.Time `json:"stalled,omitzero"`
}

const (
	boards store.Table[board] = "prompt_boards"
	// handles maps a code or a message, within a chat, to its prompt.
	handles store.Table[string] = "prompt_handles"
	// reached holds when each platform last took a message.
	reached store.Table[time.Time] = "platforms_reached"
)

func (p Place) key() string { return store.Key(p.Platform, p.ID, p.Thread) }

func (p Place) codeKey(code string) string { return store.Key(p.Platform, p.ID, code) }

func (p Place) messageKey(id channels.MessageID) string {
	return store.Key(p.Platform, p.ID, store.Ordinal(int64(id)))
}

func postingsIn(places []Place) (postings []Posting) {
	for _, place := range places {
		postings = append(postings, Posting{Place: place})
	}
	return postings
}

// reroute follows a channel that has moved to another chat while a prompt was queued.
func (g *Gate) reroute(r store.Reader, prompt *Prompt) error {
	if len(prompt.Postings) == 0 {
		return nil
	}
	places, err := g.directory.Places(r, prompt.Channel, prompt.Postings[0].Place)
	if len(places) > 0 {
		prompt.Postings = postingsIn(places)
	}
	return err
}

func pin(tx store.Tx, place Place, id string) error {
	current, _, err := boards.Get(tx, place.key())
	if err != nil {
		return err
	}
	current.Open = append(current.Open, id)
	return boards.Put(tx, place.key(), current)
}

func unpin(tx store.Tx, place Place, prompt Prompt) error {
	current, _, err := boards.Get(tx, place.key())
	if err != nil {
		return err
	}
	current.Open = slices.DeleteFunc(current.Open, func(open string) bool { return open == prompt.ID })
	current.LastClosed = time.Now()
	if !prompt.Deadline.IsZero() && time.Since(prompt.Deadline) > settling {
		current.Stalled = current.LastClosed
	}
	return boards.Put(tx, place.key(), current)
}

// claimCode picks a code that none of the prompt's chats has seen, so that a
// late answer cannot reach a newer prompt. Only a crowded chat reuses one.
func claimCode(tx store.Tx, prompt Prompt) (string, error) {
	const triesForUnused = 20
	for try := 0; ; try++ {
		code, free := replyparse.NewCode(), true
		for _, posting := range prompt.Postings {
			id, used, err := handles.Get(tx, posting.Place.codeKey(code))
			if used && try >= triesForUnused {
				var holder Prompt
				holder, _, err = prompts.Get(tx, id)
				used = holder.State == Open
			}
			if err != nil {
				return "", err
			}
			free = free && !used
		}
		if !free {
			continue
		}
		for _, posting := range prompt.Postings {
			if err := handles.Put(tx, posting.Place.codeKey(code), prompt.ID); err != nil {
				return "", err
			}
		}
		return code, nil
	}
}

func dropHandles(tx store.Tx, prompt Prompt) error {
	for _, posting := range prompt.Postings {
		place := posting.Place
		for _, key := range []string{place.codeKey(prompt.Code), place.messageKey(posting.Message), place.messageKey(posting.Reminder)} {
			holder, _, err := handles.Get(tx, key)
			if err != nil {
				return err
			}
			if holder == prompt.ID {
				handles.Delete(tx, key)
			}
		}
	}
	return nil
}

// withPosting runs change on a prompt's posting, if both still exist.
func withPosting(tx store.Tx, id string, place Place, change func(*Prompt, *Posting) error) error {
	prompt, found, err := prompts.Get(tx, id)
	if posting := prompt.Posting(place); found && posting != nil {
		return change(&prompt, posting)
	}
	return err
}

// Posted records a prompt's message in a place. The first starts the deadline.
func (g *Gate) Posted(tx store.Tx, id string, place Place, message channels.MessageID) error {
	return withPosting(tx, id, place, func(prompt *Prompt, posting *Posting) error {
		posting.Message, posting.At = message, time.Now()
		if prompt.State == Open && prompt.Deadline.IsZero() {
			clearTimers(tx, *prompt)
			prompt.Deadline = posting.At.Add(prompt.Timeout.Std())
			if err := setTimers(tx, *prompt); err != nil {
				return err
			}
		}
		return errors.Join(handles.Put(tx, place.messageKey(message), id), prompts.Put(tx, id, *prompt))
	})
}

// Reminded records the message that reminded a place of a prompt.
func (g *Gate) Reminded(tx store.Tx, id string, place Place, message channels.MessageID) error {
	return withPosting(tx, id, place, func(prompt *Prompt, posting *Posting) error {
		posting.Reminder = message
		return errors.Join(handles.Put(tx, place.messageKey(message), id), prompts.Put(tx, id, *prompt))
	})
}

// Unposted records that a place will not take a prompt, which closes once none will.
func (g *Gate) Unposted(tx store.Tx, id string, place Place, cause string) error {
	return withPosting(tx, id, place, func(prompt *Prompt, posting *Posting) error {
		posting.Failure = cause
		if prompt.State != Open || slices.ContainsFunc(prompt.Postings, func(p Posting) bool { return p.Failure == "" }) {
			return prompts.Put(tx, id, *prompt)
		}
		return g.giveUp(tx, *prompt, cause)
	})
}

// Reached records that a platform is taking messages, so that prompts which
// wait out its flood limits are not given up.
func (g *Gate) Reached(tx store.Tx, platform string) error {
	return reached.Put(tx, platform, time.Now())
}

// lastReached is the latest time that a platform which may yet post a prompt took a message.
func lastReached(r store.Reader, prompt Prompt) (last time.Time, err error) {
	for _, posting := range prompt.Postings {
		at, _, err := reached.Get(r, posting.Place.Platform)
		if err != nil {
			return last, err
		}
		if posting.Failure == "" && at.After(last) {
			last = at
		}
	}
	return last, nil
}

func (g *Gate) giveUp(tx store.Tx, prompt Prompt, cause string) error {
	why := tool.Decision{Layer: tool.LayerGate, Rule: "undeliverable", Subject: prompt.Channel, Detail: cause}
	return g.close(tx, prompt, Outcome{Ending: Undelivered, Decision: why})
}

// Move follows a chat to its new id. Message ids do not carry over, so the
// channel's open prompts are posted again.
func (g *Gate) Move(tx store.Tx, channel string, from Place, newID string) error {
	pending, err := g.Pending(tx, channel)
	if err != nil {
		return err
	}
	for _, prompt := range pending {
		for i, posting := range prompt.Postings {
			if posting.Place.Platform != from.Platform || posting.Place.ID != from.ID {
				continue
			}
			moved := posting.Place
			moved.ID = newID
			prompt.Postings[i] = Posting{Place: moved}
			if prompt.State == Open {
				err = errors.Join(unpin(tx, posting.Place, prompt), pin(tx, moved, prompt.ID),
					handles.Put(tx, moved.codeKey(prompt.Code), prompt.ID))
			}
			if err := errors.Join(err, g.save(tx, prompt)); err != nil {
				return err
			}
		}
	}
	return nil
}
