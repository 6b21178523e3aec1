package main

import "github.com/spf13/cobra"

func operationCommands(*globals) []*cobra.Command { return nil }
