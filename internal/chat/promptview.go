package chat

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"elfbot/channels"
	"elfbot/gate"
	"elfbot/internal/i18n"
	"elfbot/replyparse"
	"elfbot/tool"
)

// diffLines is how much of a diff a prompt shows; the rest is attached.
const diffLines = 24

// promptView draws one prompt.
type promptView struct {
	*subject
	room channels.Room
	// body and diff are safe, and whole.
	body, syntax, diff string
}

func (b *Bot) promptMessage(about *subject, room channels.Room) channels.Message {
	view := promptView{subject: about, room: room, diff: safe(about.question.Diff)}
	view.body, view.syntax = bodyOf(about.question)
	view.body = safe(view.body)
	if about.prompt.State == gate.Closed {
		return fit(b.platform, view.closed)
	}
	return fit(b.platform, view.open)
}

// bodyOf returns the arguments of a call as a person should read them.
func bodyOf(question gate.Question) (body, syntax string) {
	switch call := question.Call; {
	case question.Proposal != nil:
		return "", ""
	case call.Tool == tool.Patch:
		return call.Args.Command, "diff"
	case call.Args.Command != "":
		return call.Args.Command, "sh"
	case call.Args.Foreign != nil:
		return readableJSON(call.Args.Foreign), "json"
	default:
		return call.Subject(), ""
	}
}

var htmlEscapes = strings.NewReplacer(`\\`, `\\`, `\u0026`, "&", `\u003c`, "<", `\u003e`, ">")

func readableJSON(raw json.RawMessage) string {
	var indented bytes.Buffer
	if json.Indent(&indented, raw, "", " ") != nil {
		return string(raw)
	}
	return htmlEscapes.Replace(indented.String())
}

func (v promptView) open(e *excerpts) channels.Message {
	say, question := v.language, v.question
	facts := lines(
		join(plain("🔐 "), bold(say.String(v.titleKey())), plain(" "), code(v.prompt.Code)),
		v.origin(),
		e.block(v.body, v.syntax),
		question.Proposal,
		effectsText(say, question),
		v.shortDiff(e))
	message := channels.Message{Buttons: v.buttons()}
	if e.cut {
		facts = lines(facts, say.Text("prompt_attached"))
		message.File = v.file()
	}
	message.Text = tidy(lines(facts, v.why(), v.reach(), v.opinion(), v.purpose(), v.votes(), v.grants(), v.howToAnswer()))
	return message
}

func (v promptView) titleKey() string {
	switch name := v.question.Call.Tool; {
	case v.question.Rehearsed && v.question.Effects.Class != tool.ClassNone:
		return "prompt_title_changes"
	case name == tool.Bash:
		return "prompt_title_command"
	case name == tool.Write || name == tool.Edit || name == tool.Patch:
		return "prompt_title_edit"
	}
	return "prompt_title_tool"
}

func (v promptView) origin() channels.Text {
	call := v.question.Call
	text := v.language.Text("prompt_origin", call.Agent, call.Tool, filepath.ToSlash(call.Cwd))
	if v.abroad {
		text = separated(" · ", channelTag(call.Channel), text)
	}
	if call.Requester.ID != "" {
		text = separated(" · ", text, v.language.Text("prompt_requester", call.Requester.Label()))
	}
	return text
}

// shortDiff leaves out the diff of mere deletions, which the list of paths tells better.
func (v promptView) shortDiff(e *excerpts) channels.Text {
	if effects := v.question.Effects; v.question.Rehearsed && effects.Created.Files+effects.Changed.Files == 0 {
		e.cut = e.cut || effects.Deleted.Files > 0 && v.diff != ""
		return nil
	}
	return e.opening(v.diff, "diff", diffLines)
}

func (v promptView) file() *channels.File {
	if v.diff == "" {
		return attachment(v.prompt.Code+".txt", v.body+"\n")
	}
	return attachment(v.prompt.Code+".txt", v.body+"\n\n"+v.diff)
}

func (v promptView) why() channels.Text {
	why := v.question.Why
	text := join(bold(v.language.String("prompt_why")), plain(" "), v.language.Reason(why))
	if why.Part != "" && why.Part != strings.TrimSpace(v.question.Call.Args.Command) && v.question.Call.Tool == tool.Bash {
		text = lines(join(plain("👉 "), code(why.Part)), text)
	}
	return text
}

// reach says what the call will be free to do.
func (v promptView) reach() channels.Text {
	switch question := v.question; {
	case !question.Call.Execute:
		return v.language.Text("prompt_unconfined")
	case question.Call.Tool != tool.Bash || question.Rehearsed:
		return nil
	case !question.Confined:
		return v.language.Text("prompt_no_sandbox")
	case question.Unfenced:
		return v.language.Text("prompt_network_unfenced")
	case question.Network:
		return v.language.Text("prompt_network")
	}
	return v.language.Text("prompt_no_network")
}

func (v promptView) opinion() channels.Text {
	switch opinion := v.question.Opinion; {
	case opinion == nil, opinion.Fault != "" && v.question.Why.Layer == tool.LayerGuardian:
		return nil
	case opinion.Fault != "":
		return v.language.Text("prompt_guardian_fault", opinion.Fault)
	default:
		return v.language.Text("prompt_guardian", riskName(v.language, opinion.Risk), opinion.View)
	}
}

func riskName(say i18n.Language, risk tool.Risk) string { return say.String("risk_" + risk.String()) }

func (v promptView) purpose() channels.Text {
	if v.question.Call.Purpose == "" {
		return nil
	}
	return v.language.Text("prompt_purpose", v.question.Call.Purpose)
}

func (v promptView) votes() channels.Text {
	if v.prompt.Quorum < 2 {
		return nil
	}
	text := v.language.Text("prompt_quorum", strconv.Itoa(len(v.prompt.Votes)), strconv.Itoa(v.prompt.Quorum))
	for _, vote := range v.prompt.Votes {
		text = separated(" ", text, code(vote.Voter.Label()))
	}
	return text
}

// grants says what the session and always buttons would cover.
func (v promptView) grants() channels.Text {
	say := v.language
	session, always := say.Text("covers_once"), say.Text("covers_once")
	if len(v.prompt.Scopes) > 0 {
		session = scopesText(say, v.prompt.Scopes)
	}
	if v.prompt.Fingerprint != "" {
		always = say.Text("covers_exact")
	}
	text := join(plain(say.String("button_session")+": "), session)
	if v.prompt.OffersAlways {
		text = join(text, plain(" · "+say.String("button_always")+": "), always)
	}
	return text
}

func scopesText(say i18n.Language, scopes []tool.Scope) (text channels.Text) {
	for _, scope := range scopes {
		text = separated(", ", text, say.Text("covers_"+string(scope.Kind), scope.Name))
	}
	return text
}

func (v promptView) howToAnswer() channels.Text {
	key := "prompt_answer_direct"
	switch {
	case v.prompt.NeedsCode:
		key = "answer_needs_code"
	case v.room.Group && v.room.HearsAll:
		key = "prompt_answer_group"
	case v.room.Group:
		key = "prompt_answer_reply"
	case !v.prompt.OffersAlways:
		key = "prompt_answer_direct_no_always"
	}
	deadline := v.prompt.Deadline
	if deadline.IsZero() {
		deadline = time.Now().Add(v.prompt.Timeout.Std())
	}
	return lines(v.language.Text(key, v.prompt.Code), v.language.Text("prompt_deadline", timeLeft(deadline), clock(deadline)))
}

func timeLeft(deadline time.Time) string {
	left := time.Until(deadline).Round(time.Second)
	if left > 2*time.Minute {
		left = left.Round(time.Minute)
	}
	return tool.Duration(max(left, time.Second)).String()
}

// clock names the day too, unless that is today.
func clock(moment time.Time) string {
	if moment = moment.Local(); moment.Format(time.DateOnly) != time.Now().Format(time.DateOnly) {
		return moment.Format("2006-01-02 15:04 MST")
	}
	return moment.Format("15:04 MST")
}

// choices are a prompt's buttons, in order.
var choices = []struct {
	name string
	kind replyparse.Kind
	tone channels.Tone
}{
	{"yes", replyparse.Yes, channels.Positive},
	{"no", replyparse.No, channels.Negative},
	{"session", replyparse.Session, channels.Neutral},
	{"always", replyparse.Always, channels.Neutral},
}

func (v promptView) buttons() [][]channels.Button {
	var row []channels.Button
	for _, choice := range choices {
		if choice.kind != replyparse.Always || v.prompt.OffersAlways {
			row = append(row, channels.Button{
				Label: v.language.String("button_" + choice.name), Tone: choice.tone,
				Data: buttonData(answerButton, v.prompt.ID+" "+choice.name),
			})
		}
	}
	return [][]channels.Button{row}
}
