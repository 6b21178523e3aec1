package chat

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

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

// item is one line of a list, and its button if it has one.
type item struct {
	text   channels.Text
	button []channels.Button
}

// listing is a list that a command shows a page at a time.
type listing struct {
	// command, followed by a number, shows that page.
	command string
	heading channels.Text
	// empty is the sentence for a list with no items.
	empty string
	items []item
	// perPage is at most 5 where items have buttons.
	perPage int
}

// page shows the page that args numbers, or the first. Turning a page redraws the message.
func (t *turn) page(list listing, args string) channels.Response {
	number := 1
	if args != "" {
		var err error
		if number, err = strconv.Atoi(args); err != nil || number < 1 {
			return t.usage(list.command)
		}
	}
	response := t.reply(t.say.Text(list.empty))
	response.Replace = t.event.Kind == channels.Pressed
	pages := slices.Collect(slices.Chunk(list.items, list.perPage))
	if len(pages) == 0 {
		return response
	}
	number = min(number, len(pages))
	text := list.heading
	var own, turning []channels.Button
	for _, entry := range pages[number-1] {
		text, own = lines(text, entry.text), append(own, entry.button...)
	}
	if len(pages) > 1 {
		text = lines(text, t.say.Text("page", strconv.Itoa(number), strconv.Itoa(len(pages))))
	}
	if number > 1 {
		turning = t.button(t.say.String("button_previous"), list.command+" "+strconv.Itoa(number-1))
	}
	if number < len(pages) {
		turning = append(turning, t.button(t.say.String("button_next"), list.command+" "+strconv.Itoa(number+1))...)
	}
	response.Message = channels.Message{Text: text, Buttons: buttonRows(own, turning)}
	return response
}

// buttonRows keeps rows short enough for their labels to be read on a phone.
func buttonRows(own, turning []channels.Button) [][]channels.Button {
	const perRow = 2
	return slices.Concat(slices.Collect(slices.Chunk(own, perRow)), slices.Collect(slices.Chunk(turning, perRow)))
}
