package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"elfbot/client"
	"elfbot/internal/testbed"
	"elfbot/tool"
)

func readinessOf(t *testing.T, bot *testbed.Bot) (ready bool, body string) {
	status, raw := rawRequest(t, bot, "", http.MethodGet, "/readyz", "")
	return status == http.StatusOK, string(raw)
}

func TestTheDaemonWorksAndStartsOnAFullDisk(t *testing.T) {
	onBothStores(t, func(t *testing.T, options testbed.Options) {
		options.Files = map[string]string{"a": "text\n"}
		bot := testbed.New(t, options)
		disk := bot.MountDisk(64)
		disk.Serve()
		works := func() {
			t.Helper()
			if result := bot.Run("cat a"); result.Stdout != "text\n" {
				t.Fatalf("%+v", result)
			}
			testbed.Eventually(t, "readiness", func() bool {
				ready, _ := readinessOf(t, bot)
				return ready
			})
		}
		reserved := func() int64 {
			info, err := os.Stat(filepath.Join(disk.Path, "reserve"))
			if err != nil {
				t.Fatal(err)
			}
			return info.Size()
		}
		whole := reserved()
		prompt := bot.Ask(decideOnly(client.Bash("make")))
		bot.Posted(prompt)
		disk.Fill()
		works()

		// Whatever fills the disk also takes each piece that the daemon releases.
		testbed.Eventually(t, "the daemon to say that it is not ready", func() bool {
			disk.Fill()
			_, body := readinessOf(t, bot)
			return strings.Contains(body, "the disk of data_dir is full")
		})
		bot.Do(decideOnly(client.Bash("cat a")), tool.Allowed)

		bot.Kill()
		disk.Serve()
		works()
		bot.Kill()
		disk.Fill()
		disk.Serve()
		if ready, _ := readinessOf(t, bot); ready || reserved() != 0 {
			t.Errorf("it is ready: %v, with %d bytes in reserve", ready, reserved())
		}
		bot.Press(prompt, testbed.Approver, testbed.Yes)
		bot.Expect(prompt.Call, tool.Allowed)

		disk.Free()
		works()
		if reserved() != whole {
			t.Errorf("the reserve is %d bytes, and was %d", reserved(), whole)
		}
	})
}

func TestOutputNeverFillsOrJamsTheStoresDisk(t *testing.T) {
	t.Parallel()
	big := strings.Repeat("0123456789abcde\n", 1<<16)
	bot := testbed.New(t, testbed.Options{Files: map[string]string{"big": big}})
	disk := bot.MountDisk(40)
	disk.Serve()
	read := func() *tool.Result {
		return bot.Do(client.NewRequest(tool.Read, tool.Args{Path: "big"}), tool.Done).Result
	}
	for range 45 {
		if result := read(); result.Stdout != big {
			t.Fatalf("a read gave %d bytes: %s", len(result.Stdout), result.Stderr)
		}
	}
	testbed.Lacks(t, bot.Log(), "is full")

	// Long commands stay in the store, and so leave ever less room for output.
	long := decideOnly(client.Bash("ls # " + strings.Repeat("x", 100<<10)))
	testbed.Eventually(t, "a read to find no room", func() bool {
		disk.Fill()
		bot.Do(long, tool.Allowed)
		result := read()
		if !result.Dropped && result.Stdout != big {
			t.Fatalf("a read gave %d bytes: %s", len(result.Stdout), result.Stderr)
		}
		return strings.Contains(result.Stderr, "the disk of elfbot's data_dir is full")
	})
}
