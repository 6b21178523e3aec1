package tool

import "encoding/json"

// Spec describes a tool to an agent.
type Spec struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Schema is the JSON Schema of the tool's arguments.
	Schema   json.RawMessage `json:"schema"`
	ReadOnly bool            `json:"read_only,omitempty"`
}

type property struct {
	Type        string `json:"type"`
	Description string `json:"description"`
}

// Specs describes the built-in tools.
func Specs() []Spec {
	properties := map[string]property{
		"command":     {"string", "A bash command line"},
		"direct":      {"boolean", "Run on the real workspace and with the network, in place of a rehearsal. A person must approve it, so set it only when a result says to"},
		"path":        {"string", "A path, absolute or relative to the working directory"},
		"content":     {"string", "The whole new content of the file"},
		"old_string":  {"string", "The exact text to replace; it must occur once, unless replace_all is set"},
		"new_string":  {"string", "The text to put in its place"},
		"replace_all": {"boolean", "Replace every occurrence"},
		"pattern":     {"string", "What to look for"},
		"offset":      {"integer", "The first line to read, from 1"},
		"limit":       {"integer", "How many lines to read"},
	}
	specs := []Spec{
		{Name: Bash, Description: "Run a bash command in a sandbox that has the workspace and no network. Changes to files may wait for a person's approval."},
		{Name: Read, Description: "Read a text file.", ReadOnly: true},
		{Name: Write, Description: "Create or replace a file. It may wait for a person's approval."},
		{Name: Edit, Description: "Replace a piece of text in a file. It may wait for a person's approval."},
		{Name: ListDir, Description: "List a directory.", ReadOnly: true},
		{Name: Glob, Description: "Find files whose paths match a pattern such as **/*.go.", ReadOnly: true},
		{Name: Grep, Description: "Find lines that match a regular expression (RE2), in a file or a directory tree.", ReadOnly: true},
	}
	for i, spec := range specs {
		want := signatures[spec.Name]
		schema := struct {
			Type       string              `json:"type"`
			Properties map[string]property `json:"properties"`
			Required   []string            `json:"required,omitempty"`
		}{"object", map[string]property{}, want.required}
		for _, fields := range [][]string{want.required, want.optional} {
			for _, field := range fields {
				schema.Properties[field] = properties[field]
			}
		}
		specs[i].Schema, _ = json.Marshal(schema) // plain strings cannot fail to encode
	}
	return specs
}
