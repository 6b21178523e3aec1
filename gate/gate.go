// Package gate decides who has answered what. It keeps prompts, their queue
// and deadlines, and the grants that answers leave behind.
//
// All of its state is in the store, and its methods take a transaction, so an
// answer and its consequences commit together or not at all.
package gate

import (
	"errors"
	"slices"
	"time"

	"elfbot/store"
	"elfbot/tool"
)

// MaxQueued is how many prompts may wait behind a channel's open ones.
const MaxQueued = 100

// ErrQueueFull is returned by Ask when a channel already has MaxQueued waiting.
var ErrQueueFull = errors.New("too many prompts are waiting")

// Gate is the ChannelPermissionGate.
type Gate struct {
	directory Directory
	observer  Observer
}

// Directory gives the rules and people of a channel as they are now.
type Directory interface {
	GateSettings(r store.Reader, channel string) (Settings, error)
	// Places says where a prompt belongs that was asked for one place, and perhaps others.
	// With none, it stays where it was asked for.
	Places(r store.Reader, channel string, asked Place) ([]Place, error)
	MayApprove(r store.Reader, channel string, voter Voter) (bool, error)
	// MayRequest is false for a person who is known to have lost the right to make calls.
	MayRequest(r store.Reader, channel string, person tool.Person) (bool, error)
}

// Observer learns of each change inside the transaction that makes it.
type Observer interface {
	// Changed means that the prompt should be posted, or its messages redrawn.
	Changed(tx store.Tx, prompt Prompt) error
	// Overdue means that people should be reminded of the prompt.
	Overdue(tx store.Tx, prompt Prompt) error
	// Closed is called exactly once for each prompt.
	Closed(tx store.Tx, prompt Prompt) error
	Granted(tx store.Tx, grant Grant) error
}

// New returns a gate.
func New(directory Directory, observer Observer) *Gate {
	return &Gate{directory: directory, observer: observer}
}

// line is a channel's prompts that have no outcome yet, oldest first.
type line struct {
	Open   []string `json:"open,omitempty"`
	Queued []string `json:"queued,omitempty"`
}

const (
	prompts   store.Table[Prompt]   = "prompts"
	questions store.Table[Question] = "questions"
	lines     store.Table[line]     = "prompt_lines"
)

// Ask puts a question to a channel, in each of places, and returns the prompt's id.
func (g *Gate) Ask(tx store.Tx, terms Terms, question Question, places []Place) (string, error) {
	waiting, _, err := lines.Get(tx, terms.Channel)
	if err != nil {
		return "", err
	}
	if len(waiting.Queued) >= MaxQueued {
		return "", ErrQueueFull
	}
	prompt := Prompt{ID: newID(), Terms: terms, State: Queued, Asked: time.Now(), Postings: postingsIn(places)}
	waiting.Queued = append(waiting.Queued, prompt.ID)
	if err := errors.Join(questions.Put(tx, prompt.ID, question), prompts.Put(tx, prompt.ID, prompt)); err != nil {
		return "", err
	}
	return prompt.ID, g.advance(tx, terms.Channel, waiting)
}

// advance opens queued prompts while the channel has room, and saves its line.
func (g *Gate) advance(tx store.Tx, channel string, waiting line) error {
	settings, err := g.directory.GateSettings(tx, channel)
	if err != nil {
		return err
	}
	for len(waiting.Queued) > 0 && len(waiting.Open) < settings.MaxPending {
		id := waiting.Queued[0]
		waiting.Open, waiting.Queued = append(waiting.Open, id), waiting.Queued[1:]
		if err := g.open(tx, id, settings); err != nil {
			return err
		}
	}
	if len(waiting.Open) == 0 {
		lines.Delete(tx, channel)
		return nil
	}
	return lines.Put(tx, channel, waiting)
}

func (g *Gate) open(tx store.Tx, id string, settings Settings) error {
	prompt, err := g.Prompt(tx, id)
	if err != nil {
		return err
	}
	if err := g.reroute(tx, &prompt); err != nil {
		return err
	}
	prompt.State, prompt.Timeout = Open, settings.Timeout
	prompt.follow(settings)
	if prompt.Code, err = claimCode(tx, prompt); err != nil {
		return err
	}
	for _, posting := range prompt.Postings {
		if err := pin(tx, posting.Place, id); err != nil {
			return err
		}
	}
	return errors.Join(awaitPosting(tx, &prompt, time.Now()), g.save(tx, prompt))
}

func (g *Gate) save(tx store.Tx, prompt Prompt) error {
	if err := prompts.Put(tx, prompt.ID, prompt); err != nil {
		return err
	}
	return g.observer.Changed(tx, prompt)
}

// Withdraw closes a prompt that nobody need answer any more. It does nothing
// to one that is closed.
func (g *Gate) Withdraw(tx store.Tx, id string, why tool.Decision) error {
	prompt, err := g.Prompt(tx, id)
	if errors.Is(err, ErrNoPrompt) || err == nil && prompt.State == Closed {
		return nil
	}
	if err != nil {
		return err
	}
	return g.close(tx, prompt, Outcome{Ending: Withdrawn, Decision: why})
}

func (g *Gate) close(tx store.Tx, prompt Prompt, outcome Outcome) error {
	wasOpen := prompt.State == Open
	outcome.At = time.Now()
	prompt.State, prompt.Outcome = Closed, outcome
	clearTimers(tx, prompt)
	if wasOpen {
		for _, posting := range prompt.Postings {
			if err := unpin(tx, posting.Place, prompt); err != nil {
				return err
			}
		}
	}
	if err := errors.Join(g.save(tx, prompt), g.observer.Closed(tx, prompt)); err != nil {
		return err
	}
	waiting, _, err := lines.Get(tx, prompt.Channel)
	if err != nil {
		return err
	}
	isThis := func(id string) bool { return id == prompt.ID }
	waiting.Open, waiting.Queued = slices.DeleteFunc(waiting.Open, isThis), slices.DeleteFunc(waiting.Queued, isThis)
	return g.advance(tx, prompt.Channel, waiting)
}

// ErrNoPrompt is returned for an id that names no prompt.
var ErrNoPrompt = errors.New("no such prompt")

// Prompt returns a prompt, open or not.
func (g *Gate) Prompt(r store.Reader, id string) (Prompt, error) {
	prompt, found, err := prompts.Get(r, id)
	if err == nil && !found {
		err = ErrNoPrompt
	}
	return prompt, err
}

// Question returns what a prompt shows.
func (g *Gate) Question(r store.Reader, id string) (Question, error) {
	question, found, err := questions.Get(r, id)
	if err == nil && !found {
		err = ErrNoPrompt
	}
	return question, err
}

// DropDiff lets go of a closed prompt's diff, which is never shown again.
func (g *Gate) DropDiff(tx store.Tx, id string) error {
	question, found, err := questions.Get(tx, id)
	if err != nil || !found || question.Diff == "" {
		return err
	}
	question.Diff = ""
	return questions.Put(tx, id, question)
}

// Pending returns a channel's open prompts and then its queued ones.
func (g *Gate) Pending(r store.Reader, channel string) ([]Prompt, error) {
	waiting, _, err := lines.Get(r, channel)
	if err != nil {
		return nil, err
	}
	return g.all(r, slices.Concat(waiting.Open, waiting.Queued))
}

// Count returns how many prompts are open and queued in all channels.
func (g *Gate) Count(r store.Reader) (open, queued int, err error) {
	err = lines.Scan(r, store.Span{}, func(_ string, waiting line) bool {
		open, queued = open+len(waiting.Open), queued+len(waiting.Queued)
		return true
	})
	return open, queued, err
}

func (g *Gate) all(r store.Reader, ids []string) ([]Prompt, error) {
	found := make([]Prompt, len(ids))
	for i, id := range ids {
		var err error
		if found[i], err = g.Prompt(r, id); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Forget removes every trace of a closed prompt.
func (g *Gate) Forget(tx store.Tx, id string) error {
	prompt, found, err := prompts.Get(tx, id)
	if err != nil || !found {
		return err
	}
	prompts.Delete(tx, id)
	questions.Delete(tx, id)
	return dropHandles(tx, prompt)
}
