package main

import (
	"fmt"
	"net/http"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"elfbot/internal/api"
	"elfbot/internal/onetime"
)

func adminCommands(g *globals) []*cobra.Command {
	return []*cobra.Command{grantsCommand(g), tokensCommand(g), estopCommand(g), totpCommand(g), reloadCommand(g)}
}

// inColumns lines up the tab-separated row of each value under a heading, or says that there are none.
func inColumns[T any](heading, none string, row func(T) string) func([]T) string {
	return func(values []T) string {
		if len(values) == 0 {
			return none + "\n"
		}
		var text strings.Builder
		columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		fmt.Fprintln(columns, heading)
		for _, value := range values {
			fmt.Fprintln(columns, row(value))
		}
		_ = columns.Flush() // a Builder takes every write
		return text.String()
	}
}

func toTheMinute(moment time.Time) string { return moment.Local().Format("2006-01-02 15:04") }

// withList lets "NAME list" do what "NAME" alone does.
func withList(command *cobra.Command) *cobra.Command {
	command.AddCommand(&cobra.Command{Use: "list", Short: command.Short, Args: cobra.NoArgs, RunE: command.RunE})
	return command
}

func reloadCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "reload",
		Short: "Have the daemon read its config again, as SIGHUP does",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return administer(cmd, g, http.MethodPost, "/v1/admin/reload", nil, func(reloaded api.Reloaded) string {
				if len(reloaded.NeedRestart) > 0 {
					return "reloaded; these changes need a restart: " + strings.Join(reloaded.NeedRestart, ", ") + "\n"
				}
				return "reloaded\n"
			})
		},
	}
}

func totpCommand(g *globals) *cobra.Command {
	command := withList(&cobra.Command{
		Use:   "totp",
		Short: "List the people who have one-time codes",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return administer(cmd, g, http.MethodGet, "/v1/admin/totp", nil, inColumns("PERSON\tNAME\tSINCE", "nobody has one-time codes",
				func(one onetime.Enrolment) string {
					return one.Person.Key() + "\t" + one.Person.Name + "\t" + toTheMinute(one.Since)
				}))
		},
	})
	command.AddCommand(&cobra.Command{
		Use:   "reset PLATFORM:ID",
		Short: "Forget the secret of someone who has lost their authenticator",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return administer(cmd, g, http.MethodPost, "/v1/admin/totp/reset", api.CodeReset{Person: args[0]}, func(reset api.CodeReset) string {
				return reset.Person + " can enrol again with /totp\n"
			})
		},
	})
	return command
}
