package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"mvdan.cc/sh/v3/syntax"
)

// commandLine reads one argument as a shell command, and several as its words.
func commandLine(args []string) (string, error) {
	if len(args) == 1 {
		return quoteStrayBytes(args[0]), nil
	}
	words := make([]string, len(args))
	for i, arg := range args {
		var err error
		if words[i], err = syntax.Quote(arg, syntax.LangBash); err != nil {
			return "", err
		}
	}
	return strings.Join(words, " "), nil
}

// openInput opens a file, or standard input for "-".
func openInput(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(path)
}

// asText reads UTF-8, or what a byte order mark announces.
func asText(in io.Reader) io.Reader {
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop))
}

// readText returns up to limit+1 bytes of an input, so that the caller can tell one that is too long.
func readText(path string, limit int64) (string, error) {
	in, err := openInput(path)
	if err != nil {
		return "", err
	}
	defer in.Close()
	text, err := io.ReadAll(io.LimitReader(asText(in), limit+1))
	return string(text), err
}

func among[T ~string](flag string, value T, choices []T) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s: %q is not one of %q", flag, value, choices)
}
