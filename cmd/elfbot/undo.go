package main

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"elfbot/internal/api"
)

func undoCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "undo [CALL]",
		Short: "Put back the files that a call changed; by default, the latest",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var request api.UndoRequest
			if len(args) == 1 {
				request.Call = args[0]
			}
			return administer(cmd, g, http.MethodPost, "/v1/admin/undo", request, func(undone api.Undone) string {
				return fmt.Sprintf("undid %s (call %s of %s)\n", undone.Title, undone.Call, undone.Agent)
			})
		},
	}
}
