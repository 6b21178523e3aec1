package chat

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"elfbot/channels"
	"elfbot/gate"
	"elfbot/internal/team"
)

// The kinds of button. A button's data is its kind, a colon and its argument.
const (
	answerButton = "p"
	undoButton   = "u"
	// A commandButton stands for typing a command: "HANDLE NAME ARGUMENTS". It
	// carries no authority, and is checked as the typed command would be.
	commandButton = "c"

	longestButtonData = 64
)

func buttonData(kind, args string) string { return kind + ":" + args }

// handleOf stands for a channel's name, which may be too long for a button.
func handleOf(channel *team.Channel) string {
	sum := sha256.Sum256([]byte(channel.Name))
	return hex.EncodeToString(sum[:4])
}

// button returns one button that stands for a command in the turn's channel,
// or none if the command is too long for that.
func (t *turn) button(label, line string) []channels.Button {
	data := buttonData(commandButton, handleOf(t.channel)+" "+line)
	if len(data) > longestButtonData {
		return nil
	}
	return []channels.Button{{Label: label, Data: data}}
}

func (b *Bot) pressed(ctx context.Context, place gate.Place, event channels.Event) (channels.Response, error) {
	t, err := b.begin(ctx, place, event)
	if err != nil || event.Secondhand {
		return channels.Response{}, err
	}
	kind, args, _ := strings.Cut(event.Data, ":")
	if kind == answerButton && t.holds(team.Approver) {
		return t.pressedAnswer(ctx, args)
	}
	return t.limited(ctx, func(ctx context.Context) (channels.Response, error) {
		switch kind {
		case answerButton:
			return t.pressedAnswer(ctx, args)
		case undoButton:
			return t.perform(ctx, command{name: "undo", role: team.Approver, run: (*turn).pressedUndo, reach: everyChannel, slow: true}, args)
		case commandButton:
			return t.pressedCommand(ctx, args)
		}
		return t.whisper(t.say.Text("button_stale")), nil
	})
}

func (t *turn) pressedCommand(ctx context.Context, data string) (channels.Response, error) {
	handle, line := cutWord(data)
	name, args := cutWord(line)
	chosen, known := findCommand(name)
	index := slices.IndexFunc(t.within, func(c *team.Channel) bool { return handleOf(c) == handle })
	if !known || chosen.verbatim || index < 0 {
		return t.whisper(t.say.Text("button_stale")), nil
	}
	t.actOn(t.within[index])
	return t.perform(ctx, chosen, args)
}

// rowsOf puts up to most buttons in a row, and fewer where a phone would cut their labels short.
func rowsOf(buttons []channels.Button, most int) [][]channels.Button {
	const phoneColumns = 36
	for _, button := range buttons {
		for most > 1 && most*columns(button.Label) > phoneColumns {
			most /= 2
		}
	}
	return slices.Collect(slices.Chunk(buttons, most))
}

func columns(label string) (count int) {
	for _, char := range label {
		if count++; width.LookupRune(char).Kind() == width.EastAsianWide {
			count++
		}
	}
	return count
}
