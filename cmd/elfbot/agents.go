package main

import "github.com/spf13/cobra"

func agentCommands(*globals) []*cobra.Command { return nil }
