package gate

import (
	"errors"
	"slices"
	"time"

	"elfbot/channels"
	"elfbot/replyparse"
	"elfbot/store"
)

const (
	// settling is how long after a prompt closes a bare word may still be meant for it.
	settling = 3 * time.Second
	// backlogLife is how long a platform keeps messages for a bot that is away.
	backlogLife = 24 * time.Hour
)

// Remark is a message that reads as an answer.
type Remark struct {
	Place   Place
	Room    channels.Room
	From    Voter
	Message channels.MessageID
	ReplyTo channels.MessageID
	// Addressed is set when the message is directed at the bot.
	Addressed bool
	Answer    replyparse.Answer
	// DeafUntil is when the bot last may have missed messages.
	DeafUntil time.Time
	// AwayUntil is when messages last may have piled up unread. The remark may be one of them.
	AwayUntil time.Time
}

// Aim says which prompt a remark is meant for.
type Aim struct {
	Kind AimKind
	// Prompts holds the prompt that is meant, or those that might be.
	Prompts []Prompt
}

// AimKind is how clear the target of a remark is.
type AimKind uint8

// The kinds of aim. Only AtOne answers a prompt.
const (
	// JustTalk: the remark is not for the gate.
	JustTalk AimKind = iota
	// AtUnknownCode: no prompt in the chat has the remark's code.
	AtUnknownCode
	// Unclear: the sender should say which of Prompts they mean.
	Unclear
	AtOne
)

// Aim finds the prompt that a remark answers: by its code, by what it replies
// to, or as a bare word where nothing else could be meant.
func (g *Gate) Aim(r store.Reader, remark Remark) (Aim, error) {
	if remark.Answer.Code == "" && remark.ReplyTo == 0 {
		return g.aimBare(r, remark)
	}
	coded, hasCode, codeErr := handles.Get(r, remark.Place.codeKey(remark.Answer.Code))
	replied, hasReply, replyErr := handles.Get(r, remark.Place.messageKey(remark.ReplyTo))
	if err := errors.Join(codeErr, replyErr); err != nil {
		return Aim{}, err
	}
	kind, ids := AtOne, []string{coded}
	switch {
	case remark.Answer.Code != "" && !hasCode:
		return Aim{Kind: AtUnknownCode}, nil
	case hasCode && hasReply && coded != replied:
		kind, ids = Unclear, []string{coded, replied}
	case hasReply:
		ids = []string{replied}
	case !hasCode && !remark.Addressed:
		return Aim{}, nil
	case !hasCode:
		// It replies to some other message of the bot.
		aim, err := g.aimBare(r, remark)
		aim.Kind = min(aim.Kind, Unclear)
		return aim, err
	}
	meant, err := g.all(r, ids)
	return Aim{Kind: kind, Prompts: meant}, err
}

func (g *Gate) aimBare(r store.Reader, remark Remark) (Aim, error) {
	overheard := remark.Room.Group && !remark.Addressed
	if overheard && (remark.Answer.Casual || !remark.Room.HearsAll) {
		return Aim{}, nil
	}
	here, _, err := boards.Get(r, remark.Place.key())
	if err != nil {
		return Aim{}, err
	}
	open, err := g.all(r, here.Open)
	if err != nil {
		return Aim{}, err
	}
	var theirs []Prompt
	for _, prompt := range open {
		settings, err := g.directory.GateSettings(r, prompt.Channel)
		if err != nil {
			return Aim{}, err
		}
		standing, err := g.standing(r, settings, prompt.Terms, remark.From)
		if err != nil {
			return Aim{}, err
		}
		if standing == Counted {
			theirs = append(theirs, prompt)
		}
	}
	if len(theirs) == 0 {
		return Aim{}, nil
	}
	posting := theirs[0].Posting(remark.Place)
	if len(theirs) > 1 || posting.TalkedOver || !remark.follows(posting, here) || overheard && !remark.uninterrupted(posting) {
		return Aim{Kind: Unclear, Prompts: theirs}, nil
	}
	return Aim{Kind: AtOne, Prompts: theirs}, nil
}

// follows reports whether the remark was sent when posting was the only prompt
// in sight. One that has waited may be older than the close of another prompt.
func (remark Remark) follows(posting *Posting, here board) bool {
	mayHaveWaited := posting.At.Before(remark.AwayUntil) || posting.At.Before(here.Stalled)
	return posting.Message != 0 && remark.Message > posting.Message && time.Since(here.LastClosed) >= settling &&
		(!mayHaveWaited || here.LastClosed.Before(posting.At))
}

// uninterrupted reports whether it is certain that nobody else has spoken since posting.
func (remark Remark) uninterrupted(posting *Posting) bool {
	someoneElse := func(speaker string) bool { return speaker != remark.From.ID }
	backlogLost := posting.At.Before(remark.AwayUntil) && time.Since(posting.At) >= backlogLife
	return !slices.ContainsFunc(posting.Speakers, someoneElse) && posting.At.After(remark.DeafUntil) && !backlogLost
}

// Interrupts returns the open prompts in a place for which it is news that speaker has spoken.
func (g *Gate) Interrupts(r store.Reader, place Place, speaker string) ([]Prompt, error) {
	open, err := g.openIn(r, place)
	return slices.DeleteFunc(open, func(prompt Prompt) bool {
		speakers := prompt.Posting(place).Speakers
		return len(speakers) == 2 || slices.Contains(speakers, speaker)
	}), err
}

// Heard notes that someone spoke in a place, after which other people's bare
// words no longer reach the prompts that were open there.
func (g *Gate) Heard(tx store.Tx, place Place, speaker string, message channels.MessageID) error {
	interrupted, err := g.Interrupts(tx, place, speaker)
	for _, prompt := range interrupted {
		if posting := prompt.Posting(place); message > posting.Message {
			posting.Speakers = append(posting.Speakers, speaker)
			err = errors.Join(err, prompts.Put(tx, prompt.ID, prompt))
		}
	}
	return err
}

// TalkOver notes that the bot is about to say something in a place that may
// itself invite a yes. No bare word then reaches the prompts that are open there.
func (g *Gate) TalkOver(tx store.Tx, place Place) error {
	open, err := g.openIn(tx, place)
	for _, prompt := range open {
		prompt.Posting(place).TalkedOver = true
		err = errors.Join(err, prompts.Put(tx, prompt.ID, prompt))
	}
	return err
}

func (g *Gate) openIn(r store.Reader, place Place) ([]Prompt, error) {
	here, _, err := boards.Get(r, place.key())
	if err != nil {
		return nil, err
	}
	return g.all(r, here.Open)
}
