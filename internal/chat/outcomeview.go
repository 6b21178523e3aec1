package chat

import (
	"elfbot/channels"
	"elfbot/gate"
	"elfbot/internal/i18n"
)

var endingMarks = map[gate.Ending]string{
	gate.Approved: "✅", gate.Covered: "✅", gate.Refused: "❌",
	gate.Expired: "⌛", gate.Withdrawn: "🚫", gate.Undelivered: "🚫",
}

func outcomeText(say i18n.Language, prompt gate.Prompt) channels.Text {
	return join(plain(endingMarks[prompt.Outcome.Ending]+" "), code(prompt.Code), plain(" "), say.Reason(prompt.Outcome.Decision))
}

func (v promptView) closed(e *excerpts) channels.Message {
	say, record := v.language, &v.record
	var since channels.Text
	switch {
	case setback(&v.prompt, record):
		since = troubleText(say, record)
	case record.Undo != nil && record.Undo.Done:
		since = say.Text("undone_by", record.Undo.By.Label())
	}
	text := lines(outcomeText(say, v.prompt), since, v.origin(), e.block(v.body, v.syntax), v.question.Proposal, effectsText(say, v.question))
	return channels.Message{Text: tidy(text), Buttons: undoButtons(say, record)}
}

func reminderMessage(about *subject, promptMessage channels.MessageID) channels.Message {
	prompt := about.prompt
	text := about.language.Text("prompt_reminder", prompt.Code, prompt.Title, timeLeft(prompt.Deadline))
	return channels.Message{Text: tidy(text), ReplyTo: promptMessage}
}
