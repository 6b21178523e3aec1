package terminal

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"time"

	"elfbot/channels"
)

const (
	// typeAhead is how many lines can wait for the bot.
	typeAhead    = 1024
	maxLineBytes = 1 << 20
	// rereadAfter is the pause before reading a terminal that gave nothing.
	rereadAfter = 100 * time.Millisecond
)

// line is a line of input.
type line struct {
	text string
	// tooLong is set, and text empty, for a line that may have lost its end.
	tooLong bool
	// unique and place come from counter.stamp; zero until the line is stamped.
	unique, place channels.MessageID
}

func (p *Platform) lineLimit() int {
	if p.interactive {
		return maxTypedBytes
	}
	return maxLineBytes
}

// read passes on lines until the input ends. A typed line is stamped at once,
// so that it can never answer a prompt that was shown after it.
func (p *Platform) read() {
	in := p.in
	if p.interactive {
		survivePlacementInBackground()
		in = patientReader{in}
	}
	reader := bufio.NewReader(in)
	for {
		next, err := readLine(reader, p.lineLimit())
		if p.interactive {
			next.unique, next.place = p.ids.stamp()
		}
		// A line that a fault cut short is not what was written.
		if (err == nil || errors.Is(err, io.EOF)) && (next.text != "" || next.tooLong) {
			p.lines <- next
		}
		if err != nil {
			return
		}
	}
}

func readLine(reader *bufio.Reader, limit int) (line, error) {
	var text []byte
	for {
		piece, err := reader.ReadSlice('\n')
		if len(text) <= limit {
			text = append(text, bytes.TrimSuffix(piece, []byte("\n"))...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case len(text) > limit:
			return line{tooLong: true}, err
		default:
			return line{text: string(bytes.TrimSpace(text))}, err
		}
	}
}

// patientReader outlasts Ctrl-D, and the time that the process spends in the
// background, when every read fails.
type patientReader struct{ terminal io.Reader }

func (r patientReader) Read(buffer []byte) (int, error) {
	for {
		n, err := r.terminal.Read(buffer)
		if n > 0 || errors.Is(err, os.ErrClosed) {
			return n, err
		}
		time.Sleep(rereadAfter)
	}
}
