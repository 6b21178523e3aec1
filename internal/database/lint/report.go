package lint

import "elfbot/tool"

// Report is the class of each statement of a set, and their sum.
type Report struct {
	Statements []Finding `json:"statements"`
	Rollup     Rollup    `json:"rollup"`
}

// Finding is one statement of a Report. Seq counts from 1.
type Finding struct {
	Seq      int        `json:"seq"`
	SQL      string     `json:"sql"`
	Class    tool.Class `json:"risk_class"`
	Reasons  []string   `json:"reasons"`
	Warnings []Warning  `json:"warnings,omitempty"`
}

// Rollup sums up a set of statements. An empty set has the class none.
type Rollup struct {
	MaxClass tool.Class         `json:"max_class"`
	Counts   map[tool.Class]int `json:"counts"`
}

// NewReport numbers the statements and sums them up.
func NewReport(statements []Statement) Report {
	report := Report{Statements: []Finding{}, Rollup: Rollup{tool.ClassNone, map[tool.Class]int{}}}
	earlier := history{map[string]bool{}, map[string]bool{}}
	for i, s := range statements {
		report.Statements = append(report.Statements, Finding{i + 1, s.SQL, s.Class, s.Reasons, earlier.warnings(s)})
		report.Rollup.Counts[s.Class]++
		if s.Class.WorseThan(report.Rollup.MaxClass) {
			report.Rollup.MaxClass = s.Class
		}
	}
	return report
}
