package chat

import (
	"context"

	"elfbot/channels"
	"elfbot/tool"
)

// check gives the verdict of a live call, and that of a hooked agent's where it differs.
func (t *turn) check(_ context.Context, line string) (channels.Response, error) {
	if line == "" {
		return t.usage("check"), nil
	}
	var rulings [2]tool.Ruling
	for i, execute := range []bool{true, false} {
		var err error
		if rulings[i], err = t.channel.Check(line, "", execute, t.Pipeline.Confinement()); err != nil {
			rulings[i].Decision = tool.Decision{Layer: tool.LayerPolicy, Rule: "cannot_judge", Detail: err.Error()}
		}
	}
	confined, unconfined := rulings[0].Decision, rulings[1].Decision
	text := lines(t.verdictHeading(confined), culprit(confined, line), explanation(t.say, confined))
	if unconfined.Verdict != confined.Verdict {
		text = lines(paragraphs(text, t.say.Text("check_unconfined")), t.verdictHeading(unconfined))
		if unconfined.Rule != confined.Rule || unconfined.Part != confined.Part {
			text = lines(text, culprit(unconfined, line), explanation(t.say, unconfined))
		}
	}
	return t.reply(text), nil
}

func (t *turn) verdictHeading(why tool.Decision) channels.Text {
	return ruleHeading(t.say.String("verdict_"+why.Verdict.String()), why)
}
