package judge

import (
	"elfbot/internal/policy"
	"elfbot/internal/shell"
)

// Suggestible reports whether elfbot may propose a program for allowed_commands.
// It never proposes one that would run any code at all, or a high-risk one.
func Suggestible(program string) bool {
	return policy.ValidCommand(program) && program != "*" && !shell.OpenEnded(program)
}
