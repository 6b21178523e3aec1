package suggest

import (
	"slices"
	"strings"

	"elfbot/internal/judge"
	"elfbot/internal/team"
	"elfbot/tool"
)

// candidates leaves out what would run any code at all, and the workspace's own
// programs, which an agent can rewrite.
func candidates(call tool.Call, facts tool.Facts) (names []string) {
	if team.IsMCPTool(call.Tool) && team.Listable(call.Tool) && soundsLikeARead(call.Tool) {
		return []string{call.Tool}
	}
	for _, part := range facts.Parts {
		if call.Tool == tool.Bash && !part.Local && offerable(part.Program) && !slices.Contains(names, part.Program) {
			names = append(names, part.Program)
		}
	}
	return names
}

// interpreters run the code that they are given. The policy need not know them, since it rehearses or asks either way.
const interpreters = `bb bpython bun busybox chez clisp clj clojure csi dart elixir emacs erl escript gforth ghci groovy gst guile
	iex io ipython irb janet jjs jruby jshell js kotlin kotlinc lua luajit micropython nu ocaml octave pike qjs racket raku
	runghc runhaskell sage sbcl scala scala-cli scheme swift swipl toybox utop wasmer wasmtime`

// offerable errs towards no for a name that ends as shells' names do.
func offerable(program string) bool {
	unversioned := strings.TrimRight(strings.TrimSuffix(strings.ToLower(program), ".exe"), "0123456789.-")
	return team.Listable(program) && !team.IsMCPTool(program) && judge.Suggestible(program) && judge.Suggestible(unversioned) &&
		!strings.HasSuffix(unversioned, "sh") && !slices.Contains(strings.Fields(interpreters), unversioned)
}

// soundsLikeARead is all that can be told of a foreign tool. Any other may be an interpreter.
func soundsLikeARead(name string) bool {
	action := strings.ToLower(name[strings.LastIndex(name, "__")+2:])
	verb, _, _ := strings.Cut(strings.ReplaceAll(action, "-", "_"), "_")
	return slices.Contains([]string{"get", "list", "search", "find", "describe", "show", "view"}, verb)
}
