package main

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// quoteStrayBytes rewrites each byte of a command that is not UTF-8 as $'\xe9', so that
// the command can be judged and shown. A byte that has no such spelling where it
// stands, as in a here-document, is left for the daemon to refuse.
func quoteStrayBytes(command string) string {
	if utf8.ValidString(command) {
		return command
	}
	var strays []int
	parsable := []byte(command)
	for at, char := range command {
		if char == utf8.RuneError && !strings.HasPrefix(command[at:], string(utf8.RuneError)) {
			strays = append(strays, at)
			parsable[at] = '%'
		}
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(string(parsable)), "")
	if err != nil {
		return command
	}
	formats := byteFormats(file, len(command))
	var quoted strings.Builder
	copied := 0
	for _, at := range strays {
		if formats[at] == "" || strings.HasSuffix(command[:at], `\`) || strings.HasSuffix(command[:at], "$") {
			continue
		}
		quoted.WriteString(command[copied:at])
		fmt.Fprintf(&quoted, formats[at], command[at])
		copied = at + 1
	}
	return quoted.String() + command[copied:]
}

// byteFormats returns, by offset, the format that spells a byte within the quotes around it.
func byteFormats(file *syntax.File, length int) []string {
	formats := make([]string, length)
	set := func(node syntax.Node, format string) {
		for at := node.Pos().Offset(); at < node.End().Offset(); at++ {
			formats[at] = format
		}
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Redirect:
			return node.Op != syntax.Hdoc && node.Op != syntax.DashHdoc
		case *syntax.CmdSubst:
			set(node, "")
			return !node.Backquotes
		case *syntax.ParamExp, *syntax.ArithmExp, *syntax.ArithmCmd:
			set(node, "")
			return false
		case *syntax.Word:
			set(node, `$'\x%02x'`)
		case *syntax.DblQuoted:
			set(node, `"$'\x%02x'"`)
		case *syntax.SglQuoted:
			if node.Dollar {
				set(node, `\x%02x`)
			} else {
				set(node, `'$'\x%02x''`)
			}
		}
		return true
	})
	return formats
}
