// This example runs one command through elfbot. It needs ELFBOT_URL and ELFBOT_TOKEN.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"elfbot/client"
	"elfbot/tool"
)

func main() {
	bot := client.New(os.Getenv("ELFBOT_URL"), os.Getenv("ELFBOT_TOKEN"))
	// Dispatch waits however long people take, and across restarts of the daemon.
	call, err := bot.Dispatch(context.Background(), client.Bash("echo hello | tee greeting.txt"))
	if err != nil {
		log.Fatal(err)
	}
	if call.Status != tool.Done {
		log.Fatalf("%s: %s", call.Status, call.Reason)
	}
	fmt.Print(call.Result.Stdout)
}
