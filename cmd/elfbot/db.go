package main

import "github.com/spf13/cobra"

func dbCommands(*globals) []*cobra.Command { return nil }
