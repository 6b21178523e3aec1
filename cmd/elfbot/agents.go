package main

import "github.com/spf13/cobra"

func agentCommands(g *globals) []*cobra.Command {
	return []*cobra.Command{hookCommand(g), mcpCommand(g)}
}
