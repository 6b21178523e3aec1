package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"elfbot/internal/app"
	"elfbot/internal/mask"
	"elfbot/internal/records"
)

func operationCommands(g *globals) []*cobra.Command {
	return []*cobra.Command{initCommand(g), doctorCommand(g), configCommand(g), auditCommand(g), storeCommand(g), versionCommand(g)}
}

// group is a command that only holds others. Without RunE, a mistyped one would exit with 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	command.AddCommand(commands...)
	return command
}

// withRecords keeps the records open for as long as use takes.
func (g *globals) withRecords(ctx context.Context, use func(records.Records) error) error {
	kept, err := app.OpenRecords(ctx, g.configPath)
	if err != nil {
		return err
	}
	return errors.Join(use(kept), kept.Close())
}

// show prints a value as JSON, or else the text that describes it.
func show[T any](g *globals, value T, text string) error {
	if g.json {
		return printJSON(os.Stdout, value)
	}
	_, err := io.WriteString(os.Stdout, mask.Visible(text))
	return err
}

// offer has the shell complete a flag's value.
func offer[T ~string](command *cobra.Command, flag string, values ...T) {
	_ = command.RegisterFlagCompletionFunc(flag, func(*cobra.Command, []string, string) (words []string, _ cobra.ShellCompDirective) {
		for _, value := range values {
			words = append(words, string(value))
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	}) // it fails only for a flag that does not exist
}
