// Package terminal is a chat in the terminal that elfbot was started from.
package terminal

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/term"

	"elfbot/channels"
)

// The terminal has one chat, with one person in it.
const (
	ChatID = "local"
	UserID = "local"
)

// remembered is how many messages keep their buttons, and can be edited briefly.
const remembered = 256

// Platform implements channels.Platform on a pair of streams.
type Platform struct {
	in io.Reader
	// interactive is set when a person types the input, and unset for a script.
	interactive bool
	startInput  sync.Once
	lines       chan line
	// spoke is signalled when the bot posts a message.
	spoke chan struct{}
	ids   counter

	mu         sync.Mutex // guards out and what follows
	out        io.Writer
	styled     bool
	shown      *lru.Cache[channels.MessageID, shown]
	lastButton int
	// asking is set while the latest message is a prompt.
	asking bool
}

var (
	_ channels.Platform  = (*Platform)(nil)
	_ channels.Diagnoser = (*Platform)(nil)
)

// New returns a platform that reads lines from in and prints to out.
func New(in io.Reader, out io.Writer) *Platform {
	history, _ := lru.New[channels.MessageID, shown](remembered) // fails only on a size below 1
	file, isFile := in.(*os.File)
	screen, toFile := out.(*os.File)
	return &Platform{
		in:          in,
		interactive: isFile && isTerminal(file),
		lines:       make(chan line, typeAhead),
		spoke:       make(chan struct{}, 1),
		ids:         counter{last: channels.MessageID(time.Now().UnixMicro())},
		out:         out,
		styled:      toFile && isTerminal(screen) && showsStyles && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb",
		shown:       history,
	}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Name returns "terminal".
func (p *Platform) Name() string { return "terminal" }

// Cut implements channels.Platform.
func (p *Platform) Cut() bool { return false }

// Connect starts to read the input, so that what was typed before the first
// prompt is known to be older than it.
func (p *Platform) Connect(context.Context) (channels.Bot, error) {
	p.startInput.Do(func() { go p.read() })
	return channels.Bot{ID: "elfbot", Name: "elfbot"}, nil
}

// Fits is always true.
func (p *Platform) Fits(channels.Message) bool { return true }

// Room describes a private chat.
func (p *Platform) Room(context.Context, channels.Chat) (channels.Room, error) {
	return channels.Room{HearsAll: true}, nil
}

// Typing shows nothing.
func (p *Platform) Typing(context.Context, channels.Chat) error { return nil }

// SetCommands does nothing: a terminal has no menu.
func (p *Platform) SetCommands(context.Context, []channels.Command) error { return nil }

// Diagnose says whether a person can type answers.
func (p *Platform) Diagnose(context.Context, []channels.Chat) []channels.Finding {
	finding := channels.Finding{Subject: "terminal", OK: true, Detail: "prompts are shown and answered in the terminal"}
	if !p.interactive {
		finding.Detail = "the input is not a terminal, so only a script can answer prompts"
		finding.Fix = "run elfbot serve in a terminal, or connect Telegram or Discord"
	}
	return []channels.Finding{finding}
}

// Send prints a message after its file, so that a long file cannot push it off the screen.
func (p *Platform) Send(_ context.Context, _ channels.Chat, message channels.Message) (channels.MessageID, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.render(message, shown{})
	id := p.ids.beginPrint()
	err := p.print(now.lines, p.renderFile(message.File))
	p.ids.endPrint()
	if err != nil {
		return 0, err
	}
	p.shown.Add(id, now)
	p.asking = isPrompt(message)
	select {
	case p.spoke <- struct{}{}:
	default:
	}
	return id, nil
}

// Edit prints the lines that the message did not have before.
func (p *Platform) Edit(_ context.Context, _ channels.Chat, id channels.MessageID, message channels.Message) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	before, _ := p.shown.Get(id)
	now := p.render(message, before)
	if err := p.print(now.linesNotIn(before), ""); err != nil {
		return err
	}
	p.shown.Add(id, now)
	return nil
}

func (p *Platform) print(lines []string, file string) error {
	if len(lines) == 0 && file == "" {
		return nil
	}
	if _, err := io.WriteString(p.out, file+joinLines(lines)+"\n"); err != nil {
		return fmt.Errorf("%w to the terminal: %w", channels.ErrUndeliverable, err)
	}
	return nil
}
