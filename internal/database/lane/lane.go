// Package lane holds a sandbox to the schemas and tables that it declared.
package lane

import (
	"slices"
	"strings"

	"elfbot/internal/database/lint"
	"elfbot/tool"
)

// Scope is a lane. A schema of which Tables names some is narrowed to those.
// A nil Scope is the whole database.
type Scope struct {
	Version int      `json:"v"`
	Schemas []string `json:"schemas"`
	Tables  []string `json:"tables,omitempty"`
}

// New checks a lane, and returns nil for none.
func New(schemas, tables []string) (*Scope, error) {
	const mostNames, longestName = 1000, 63
	if len(schemas)+len(tables) > mostNames {
		return nil, tool.BadField("tables", "a lane has at most %d names", mostNames)
	}
	wellFormed := func(name string) bool {
		return name != "" && len(name) <= longestName && !strings.ContainsAny(name, ".\x00")
	}
	for _, schema := range schemas {
		if !wellFormed(schema) || system(schema) {
			return nil, tool.BadField("schemas", "%q is not the name of an ordinary schema", schema)
		}
	}
	for _, table := range tables {
		if schema, name, _ := strings.Cut(table, "."); !wellFormed(name) || !slices.Contains(schemas, schema) {
			return nil, tool.BadField("tables", "write %q as schema.table, and list its schema in schemas", table)
		}
	}
	if len(schemas) == 0 {
		return nil, nil
	}
	return &Scope{1, schemas, tables}, nil
}

func system(schema string) bool {
	return strings.HasPrefix(schema, "pg_") || schema == "information_schema"
}

// The reasons for a violation.
const (
	OutsideSchema   = "out_of_lane_schema"
	OutsideRelation = "out_of_lane_relation"
	Unresolvable    = "unresolvable_targets"
)

// Violation is a statement that leaves the lane.
type Violation struct {
	Seq    int    `json:"seq"`
	Reason string `json:"reason"`
	Target string `json:"target,omitempty"`
}

// Check returns the violation, if a statement that touches name is one.
func (s *Scope) Check(seq int, name lint.Name) []Violation {
	target := strings.TrimSuffix(name.Schema+"."+name.Relation, ".")
	switch {
	case s == nil || system(name.Schema):
		return nil
	case !slices.Contains(s.Schemas, name.Schema):
		return []Violation{{seq, OutsideSchema, target}}
	case name.Relation == "" || slices.Contains(s.Tables, target) || slices.Contains(s.whole(), name.Schema):
		return nil
	}
	return []Violation{{seq, OutsideRelation, target}}
}

// whole lists the schemas that no table narrows.
func (s *Scope) whole() []string {
	return slices.DeleteFunc(slices.Clone(s.Schemas), func(schema string) bool {
		return slices.ContainsFunc(s.Tables, func(table string) bool { return strings.HasPrefix(table, schema+".") })
	})
}

// Violations checks what the statements' text names. Names without a schema
// are left to the database.
func (s *Scope) Violations(statements []lint.Statement) []Violation {
	found := []Violation{}
	for i, statement := range statements {
		if s != nil && statement.Unreadable {
			found = append(found, Violation{Seq: i + 1, Reason: Unresolvable})
		}
		for _, name := range statement.Names {
			found = append(found, s.Check(i+1, name)...)
		}
	}
	return found
}
