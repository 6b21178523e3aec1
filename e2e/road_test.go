package e2e

import (
	"testing"

	"elfbot/client"
	"elfbot/internal/testbed"
	"elfbot/tool"
)

func TestYesRunsTheCallInTheSandbox(t *testing.T) {
	testbed.Everywhere(t, func(t *testing.T, options testbed.Options) {
		options.Limited = true
		bot := testbed.Start(t, options)
		prompt := bot.Ask(client.Bash("echo hello > greeting.txt && echo written"))
		if bot.Exists("greeting.txt") || bot.Status(prompt.Call) != tool.Pending {
			t.Fatal("the call did not wait for an answer")
		}
		bot.Say(testbed.Approver, "y")

		call := bot.Expect(prompt.Call, tool.Done)
		if want := (tool.Result{Stdout: "written\n", Sandbox: call.Result.Sandbox, CPUSeconds: call.Result.CPUSeconds}); *call.Result != want || want.Sandbox == "none" {
			t.Errorf("result = %+v", *call.Result)
		}
		if want := (client.Decider{Layer: "gate", Rule: "person_allowed", User: testbed.Approver, Platform: options.Platform}); *call.DecidedBy != want {
			t.Errorf("decided by %+v, want %+v", *call.DecidedBy, want)
		}
		if got := bot.Read("greeting.txt"); got != "hello\n" {
			t.Errorf("greeting.txt holds %q", got)
		}
		bot.AwaitEdit(prompt, "allowed by")
	})
}
