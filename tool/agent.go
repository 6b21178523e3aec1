package tool

import (
	"strconv"
	"strings"
)

// AgentWithToken names the agent that holds the nth token given out under a
// name: "ci", then "ci#2". Each is another agent, so none inherits from the last.
func AgentWithToken(name string, nth int) string {
	if nth < 2 {
		return name
	}
	return name + "#" + strconv.Itoa(nth)
}

// SplitAgent is the reverse of AgentWithToken. nth is 0 for a name that has no number.
func SplitAgent(agent string) (name string, nth int) {
	mark := strings.LastIndexByte(agent, '#')
	nth, _ = strconv.Atoi(agent[mark+1:]) // what is no number fails the test below
	if mark < 0 || AgentWithToken(agent[:mark], nth) != agent {
		return agent, 0
	}
	return agent[:mark], nth
}
