package lint

import (
	"regexp"
	"strings"

	"elfbot/tool"
)

// Report is the class of each statement of a set, and their sum.
type Report struct {
	Statements []Finding `json:"statements"`
	Rollup     Rollup    `json:"rollup"`
}

// Finding is one statement of a Report. Seq counts from 1.
type Finding struct {
	Seq     int        `json:"seq"`
	SQL     string     `json:"sql"`
	Class   tool.Class `json:"risk_class"`
	Reasons []string   `json:"reasons"`
}

// Rollup sums up a set of statements. An empty set has the class none.
type Rollup struct {
	MaxClass tool.Class         `json:"max_class"`
	Counts   map[tool.Class]int `json:"counts"`
}

// NewReport numbers the statements and sums them up.
func NewReport(statements []Statement) Report {
	report := Report{Statements: []Finding{}, Rollup: Rollup{tool.ClassNone, map[tool.Class]int{}}}
	for i, s := range statements {
		report.Statements = append(report.Statements, Finding{i + 1, s.SQL, s.Class, s.Reasons})
		report.Rollup.Counts[s.Class]++
		if s.Class.WorseThan(report.Rollup.MaxClass) {
			report.Rollup.MaxClass = s.Class
		}
	}
	return report
}

// Script reads a file of SQL. Unlike Parse, it goes on after a statement that
// does not parse, and passes over the data of COPY FROM STDIN.
func Script(text string) []Statement {
	text = strings.TrimPrefix(text, "\ufeff")
	statements, err := read(text)
	if err != nil {
		statements = readPiecewise(text)
	}
	prepared := map[string]Statement{}
	for i, s := range statements {
		if s.Session.Kind == Prepare {
			prepared[s.Session.Name] = s
		} else if s.Executes != "" {
			statements[i] = s.Running(prepared[s.Executes])
		}
	}
	return statements
}

func readPiecewise(text string) (statements []Statement) {
	unfinished := regexp.MustCompile(`^unterminated|at end of input$`)
	for end, tries := 0, 0; text != ""; {
		// Each try parses from the statement's start, so their number is bounded.
		const mostTries = 500
		if next := strings.IndexByte(text[end:], ';'); next >= 0 && tries < mostTries {
			end += next + 1
		} else {
			end = len(text)
		}
		found, err := read(text[:end])
		// A semicolon inside a line comment ends nothing.
		lastLine := text[strings.LastIndexByte(text[:end], '\n')+1 : end]
		inComment := strings.Contains(lastLine, "--") && (len(found) == 0 && err == nil || len(found) > 0 && strings.HasSuffix(found[len(found)-1].SQL, ";"))
		if end < len(text) && (inComment || err != nil && unfinished.MatchString(err.Error())) {
			tries++
			continue
		}
		if err != nil {
			found = []Statement{unparsable(text[:end], err)}
		}
		statements = append(statements, found...)
		if n := len(found); err == nil && n > 0 && found[n-1].CopiesIn {
			if data := strings.Index(text[end:], "\n\\."); data >= 0 {
				end += data + len("\n\\.")
			}
		}
		text, end, tries = text[end:], 0, 0
	}
	return statements
}
