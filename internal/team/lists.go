package team

import (
	"slices"
	"strings"
	"unicode"

	"elfbot/internal/policy"
	"elfbot/internal/setting"
)

// MaxListed is how many names /allow and /disallow can each hold in a channel.
const MaxListed = 500

// IsMCPTool reports whether a name on a list stands for a tool, not a program.
func IsMCPTool(name string) bool { return strings.HasPrefix(name, "mcp__") }

// Listable reports whether /allow and /disallow can take a name: one program,
// by its name or its path, or one MCP tool. Patterns are for the config.
func Listable(name string) bool {
	const longest = 200
	return name != "" && len(name) <= longest && name[0] != '-' && strings.Trim(name, `./\`) != "" &&
		!strings.ContainsFunc(name, func(char rune) bool {
			return !unicode.IsLetter(char) && !unicode.IsDigit(char) && !strings.ContainsRune(`_-+./\:`, char)
		}) && (!IsMCPTool(name) || !strings.Contains(name, `\`))
}

// Allow puts a name on the list in force.
func (c *Changes) Allow(name string) {
	c.Added, c.Removed = with(c.Added, name), without(c.Removed, name)
}

// Disallow takes a name off the list in force.
func (c *Changes) Disallow(name string) {
	c.Added, c.Removed = without(c.Added, name), with(c.Removed, name)
}

func with(names []string, name string) []string { return append(without(names, name), name) }

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}

func (c *Changes) amend(autonomy *policy.Settings) {
	sort := func(names []string, programs, tools *[]string) {
		for _, name := range names {
			if IsMCPTool(name) {
				*tools = with(*tools, name)
			} else {
				*programs = append(*programs, name)
			}
		}
	}
	autonomy.Added, autonomy.Removed = nil, nil
	sort(c.Added, &autonomy.Added, &autonomy.AutoApprove)
	sort(c.Removed, &autonomy.Removed, &autonomy.AlwaysAsk)
}

// Allowing returns the channel as it would be after /allow of a name.
func (c *Channel) Allowing(name string) *Channel {
	changed := c.Changes
	changed.Allow(name)
	return newChannel(c.setup, c.configured, changed)
}

// Source is where a setting's value comes from.
type Source string

// The sources, each of which overrides those before it.
const (
	FromDefault Source = "default"
	FromConfig  Source = "config"
	FromChannel Source = "channel"
	FromChat    Source = "chat"
)

// Setting is a key of a channel's Rules, with its value and its source.
type Setting struct {
	setting.Entry
	Source Source
}

// Policy lists the channel's rules, less the names of /allow and /disallow.
func (c *Channel) Policy() (all []Setting) {
	rules := c.configured.Rules
	rules.Language = c.Language
	for _, entry := range setting.List(rules) {
		source := FromDefault
		switch {
		case entry.Key == "language" && c.Changes.Language != "":
			source = FromChat
		case slices.Contains(c.Overrides, entry.Key):
			source = FromChannel
		case slices.Contains(c.setup.Global, entry.Key):
			source = FromConfig
		}
		all = append(all, Setting{entry, source})
	}
	return all
}
