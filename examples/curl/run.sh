#!/bin/sh
# Runs one command through elfbot, and prints the call as JSON. It exits with 0
# only if the call was done. Needs ELFBOT_URL and ELFBOT_TOKEN.
set -eu

# With an id, repeating the request waits for the same call again.
id="example-$(date +%s)-$$"
while
	call=$(curl --silent --show-error --fail-with-body "$ELFBOT_URL/v1/calls?wait=50s" \
		--header "Authorization: Bearer $ELFBOT_TOKEN" \
		--data '{"id": "'"$id"'", "tool": "Bash", "args": {"command": "echo hello | tee greeting.txt"}}') ||
		{ echo "$call" >&2; exit 1; }
	echo "$call" | grep -Eq '"status":"(pending|running)"'
do :; done

printf '%s\n' "$call"
echo "$call" | grep -q '"status":"done"'
