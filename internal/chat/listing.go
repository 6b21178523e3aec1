package chat

import (
	"slices"
	"strconv"
	"strings"

	"elfbot/channels"
)

// item is one entry of a list, and its button if it has one.
type item struct {
	// group, if set, is a heading that the item shares with its neighbours.
	group  string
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
	// perPage is at most 4 where items have buttons, which may take a row each.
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
	text := paragraphs(list.heading, itemsText(pages[number-1]))
	var own, turning []channels.Button
	for _, entry := range pages[number-1] {
		own = append(own, entry.button...)
	}
	if len(pages) > 1 {
		text = paragraphs(text, t.say.Text("page", strconv.Itoa(number), strconv.Itoa(len(pages))))
	}
	if number > 1 {
		turning = t.button(t.say.String("button_previous"), list.command+" "+strconv.Itoa(number-1))
	}
	if number < len(pages) {
		turning = append(turning, t.button(t.say.String("button_next"), list.command+" "+strconv.Itoa(number+1))...)
	}
	response.Message = channels.Message{Text: text, Buttons: slices.Concat(rowsOf(own, 2), rowsOf(turning, 2))}
	return response
}

// itemsText sets apart groups, and items of several lines, which would run together on a phone.
func itemsText(items []item) (text channels.Text) {
	group := ""
	for _, entry := range items {
		switch {
		case entry.group != group:
			text, group = lines(paragraphs(text, bold(entry.group)), entry.text), entry.group
		case strings.Contains(entry.text.String(), "\n"):
			text = paragraphs(text, entry.text)
		default:
			text = lines(text, entry.text)
		}
	}
	return text
}
