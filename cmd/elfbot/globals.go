package main

import (
	"encoding/json"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"elfbot/client"
	"elfbot/internal/config"
	"elfbot/internal/mask"
)

// globals holds the flags that every command takes.
type globals struct {
	configPath string
	json       bool
}

// agent returns a client for an agent's calls: by ELFBOT_URL if that is set, or else by the socket.
func (g *globals) agent() (*client.Client, error) {
	if url := os.Getenv("ELFBOT_URL"); url != "" {
		return client.New(url, os.Getenv("ELFBOT_TOKEN")), nil
	}
	return g.admin()
}

// admin returns a client of the socket, the only door for admin commands.
func (g *globals) admin() (*client.Client, error) {
	dataDir, err := config.DataDir(g.configPath)
	return client.NewLocal(dataDir), err
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// commandLine reads one argument as a shell command, and several as its words.
func commandLine(args []string) (string, error) {
	if len(args) == 1 {
		return args[0], nil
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

// administer makes one request through the socket, and prints the reply as JSON or as describe words it.
func administer[Reply any](cmd *cobra.Command, g *globals, method, path string, body any, describe func(Reply) string) error {
	daemon, err := g.admin()
	if err != nil {
		return err
	}
	var reply Reply
	if err := daemon.Do(cmd.Context(), method, path, body, &reply); err != nil {
		return err
	}
	if g.json {
		return printJSON(os.Stdout, reply)
	}
	_, err = io.WriteString(os.Stdout, mask.Visible(describe(reply)))
	return err
}
