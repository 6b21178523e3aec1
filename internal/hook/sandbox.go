package hook

import (
	"strings"

	"mvdan.cc/sh/v3/shell"

	"elfbot/internal/pipeline"
	"elfbot/tool"
)

// DirectPrefix is how a hooked agent asks for the real workspace and the
// network: it puts this before its command, quoted as one word.
const DirectPrefix = "elfbot run --direct -- "

func sandboxed(command string) tool.Args {
	if quoted, direct := strings.CutPrefix(command, DirectPrefix); direct {
		if words, err := shell.Fields(quoted, func(name string) string { return "$" + name }); err == nil && len(words) == 1 {
			return tool.Args{Command: words[0], Direct: true}
		}
	}
	return tool.Args{Command: command}
}

// collector is the command that the host runs in place of a sandboxed one. The
// call is asked about and run while the hook waits, where the host is patient;
// this only prints its output. The last word is for the host's user to read.
func collector(request Request, record *pipeline.Record) string {
	words := []string{request.Runner, "hook", "result"}
	if request.Socket != "" {
		words = append(words, "--socket", request.Socket)
	}
	return Quote(append(words, "--", request.Host, record.Call.ID, pipeline.Title(record.Call))...)
}

// Quote writes words as a command line for any POSIX shell.
func Quote(words ...string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:"
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; word == "" || strings.Trim(word, plain) != "" {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
