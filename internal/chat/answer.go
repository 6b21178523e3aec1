package chat

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"elfbot/channels"
	"elfbot/gate"
	"elfbot/internal/audit"
	"elfbot/internal/team"
	"elfbot/replyparse"
	"elfbot/store"
)

func (t *turn) typedAnswer(ctx context.Context, answer replyparse.Answer) (channels.Response, error) {
	t.courier.awaitPosting(ctx, t.place)
	remark := gate.Remark{
		Place: t.place, Room: t.event.Room, From: t.from, Message: t.event.Message, ReplyTo: t.event.ReplyTo,
		Addressed: t.event.Addressed, Answer: answer, DeafUntil: time.Unix(0, t.deafUntil.Load()),
	}
	var response channels.Response
	var justTalk bool
	err := t.Store.Update(ctx, func(tx store.Tx) error {
		response, justTalk = channels.Response{}, false
		aim, err := t.Pipeline.Gate.Aim(tx, remark)
		if justTalk = aim.Kind == gate.JustTalk; err != nil || justTalk {
			return err
		}
		if repeat, err := t.isRepeat(tx); repeat || err != nil {
			return err
		}
		switch {
		case aim.Kind == gate.AtOne:
			response, err = t.cast(tx, aim.Prompts[0].ID, gate.Vote{Kind: answer.Kind, For: answer.For, Reason: answer.Reason})
		case aim.Kind == gate.Unclear:
			response = t.reply(t.whichText(aim.Prompts))
		case t.role >= team.Approver:
			response = t.reply(t.say.Text("answer_unknown_code", answer.Code))
		}
		return err
	})
	if err == nil && justTalk && t.event.Addressed {
		return t.talk(ctx)
	}
	return response, err
}

func (t *turn) whichText(prompts []gate.Prompt) channels.Text {
	const listed = 8
	text := t.say.Count("answer_which", len(prompts), prompts[0].Code)
	for _, prompt := range prompts[:min(len(prompts), listed)] {
		text = lines(text, separated(" ", code(prompt.Code), code(prompt.Title)))
	}
	return text
}

// pressedAnswer handles a prompt's button, whose data is "PROMPT CHOICE".
func (t *turn) pressedAnswer(ctx context.Context, data string) (response channels.Response, err error) {
	id, name, _ := strings.Cut(data, " ")
	var vote gate.Vote
	for _, choice := range choices {
		if choice.name == name {
			vote.Kind = choice.kind
		}
	}
	inThisChat := func(p gate.Posting) bool { return p.Place.Platform == t.place.Platform && p.Place.ID == t.place.ID }
	err = t.Store.Update(ctx, func(tx store.Tx) error {
		prompt, err := t.Pipeline.Gate.Prompt(tx, id)
		switch {
		case err != nil && !errors.Is(err, gate.ErrNoPrompt):
			return err
		case vote.Kind == replyparse.None || !slices.ContainsFunc(prompt.Postings, inThisChat):
			response = t.whisper(t.say.Text("button_stale"))
			return nil
		}
		response, err = t.cast(tx, id, vote)
		response.Private = true
		return err
	})
	return response, err
}

// cast answers a prompt, and says only what the prompt's own message will not.
func (t *turn) cast(tx store.Tx, id string, vote gate.Vote) (channels.Response, error) {
	vote.Voter = t.from
	receipt, prompt, err := t.Pipeline.Gate.Cast(tx, id, vote)
	if err != nil {
		return channels.Response{}, err
	}
	say, err := languageOf(tx, t.Team, prompt.Channel)
	refusal := "not_approver"
	switch receipt {
	case gate.Decided:
		return channels.Response{}, err
	case gate.Counted:
		return t.whisper(say.Text("answer_counted", strconv.Itoa(prompt.Quorum-len(prompt.Votes)))), err
	case gate.TooLate:
		return t.reply(lines(say.Text("answer_too_late"), outcomeText(say, prompt))), err
	case gate.AlwaysIsOff:
		return t.reply(say.Text("answer_always_off")), err
	case gate.NotTheirs:
		refusal = "not_theirs"
	}
	event := t.auditEvent(audit.AccessRefused, refusal, prompt.Title)
	event.Channel, event.Agent, event.Call = prompt.Channel, prompt.Agent, prompt.CallID
	return t.whisper(say.Text("answer_" + refusal)), errors.Join(err, t.Audit.Append(tx, event))
}
