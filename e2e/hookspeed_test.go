package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"elfbot/internal/socket"
	"elfbot/internal/testbed"
)

// BenchmarkHook times whole processes in turn: an empty Go program, and each
// of the hook's programs on a call that the policy allows. It reports medians.
func BenchmarkHook(b *testing.B) {
	bot := testbed.Start(b, testbed.Options{Files: map[string]string{"empty.go": "package main\n\nfunc main() {}\n"}})
	empty := filepath.Join(bot.Dir, "empty")
	if built := testbed.Capture(b, exec.Command("go", "build", "-o", empty, filepath.Join(bot.Workspace, "empty.go"))); built.Status != 0 {
		b.Fatal(built.Stderr)
	}
	bot.Write("event", fmt.Sprintf(`{"session_id":"s","cwd":%q,"tool_name":"Bash","tool_input":{"command":"ls -la"}}`, bot.Workspace))
	args := []string{"claude-code", "--project", bot.Workspace, "--socket", socket.Path(bot.DataDir)}
	programs := [][]string{
		{empty},
		append([]string{testbed.Binary("elfbot-hook")}, args...),
		append([]string{testbed.Binary("elfbot"), "hook"}, args...),
	}
	times := make([][]float64, len(programs))
	for b.Loop() {
		for i, words := range programs {
			event, err := os.Open(filepath.Join(bot.Workspace, "event"))
			if err != nil {
				b.Fatal(err)
			}
			command := exec.Command(words[0], words[1:]...)
			command.Stdin = event
			start := time.Now()
			reply, err := command.Output()
			times[i] = append(times[i], time.Since(start).Seconds()*1000)
			if event.Close(); err != nil {
				b.Fatal(err)
			}
			if i > 0 {
				testbed.Contains(b, string(reply), `"allow"`)
			}
		}
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[len(times[i])/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(0), "ms/empty")
	b.ReportMetric(median(1), "ms/elfbot-hook")
	b.ReportMetric(median(2), "ms/elfbot")
	b.ReportMetric(median(1)/median(0), "times-empty")
}
