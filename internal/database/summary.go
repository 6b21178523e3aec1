package database

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"elfbot/channels"
	"elfbot/internal/database/lint"
	"elfbot/internal/database/replay"
	"elfbot/internal/i18n"
)

// mostShown bounds each list in a prompt, which is read on a phone.
const mostShown = 5

// summary reads like "3 statements, worst: unbounded; updates 48,210 rows in app.users; exclusive lock for 1.2 s".
func (w work) summary(say i18n.Language, rollup lint.Rollup, report replay.Report) channels.Text {
	parts := []channels.Text{say.Count("db_statements", len(w.log), humanize.Comma(int64(len(w.log))), string(rollup.MaxClass))}
	parts = append(parts, few(rowCounts(say, report))...)
	var rewrites, conflicts []channels.Text
	var differing []string
	for _, cost := range report.Statements {
		for _, table := range cost.Rewrites {
			rewrites = append(rewrites, say.Text("db_rewrites", table))
		}
		if len(cost.Differs) > 0 {
			differing = append(differing, strconv.Itoa(cost.Seq))
		}
	}
	parts = append(parts, few(rewrites)...)
	if report.ExclusiveSeconds > 0 {
		parts = append(parts, say.Text("db_exclusive", strconv.FormatFloat(max(report.ExclusiveSeconds, 0.1), 'f', 1, 64)))
	}
	lines := []channels.Text{say.Text("db_promote", w.ID, w.Database), joined(parts, "; ")}
	for _, conflict := range report.Conflicts {
		conflicts = append(conflicts, say.Text("db_conflict_"+conflict.Kind, conflict.Table, strconv.Itoa(conflict.Seq)))
	}
	lines = append(lines, few(conflicts)...)
	if len(differing) > mostShown {
		differing = append(differing[:mostShown], "…")
	}
	if len(differing) > 0 {
		lines = append(lines, say.Text("db_differs", strings.Join(differing, ", ")))
	}
	return joined(lines, "\n")
}

// rowCounts puts deletions first, and larger counts before smaller.
func rowCounts(say i18n.Language, report replay.Report) (texts []channels.Text) {
	deleted, updated, inserted := map[string]int64{}, map[string]int64{}, map[string]int64{}
	for _, cost := range report.Statements {
		for _, rows := range cost.Rows {
			deleted[rows.Table] += rows.Deleted
			updated[rows.Table] += rows.Updated
			inserted[rows.Table] += rows.Inserted
		}
	}
	add := func(key string, counts map[string]int64) {
		for _, table := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) }) {
			if count := counts[table]; count > 0 {
				texts = append(texts, say.Count(key, int(count), humanize.Comma(count), table))
			}
		}
	}
	add("db_deletes", deleted)
	add("db_updates", updated)
	add("db_inserts", inserted)
	return texts
}

func few(texts []channels.Text) []channels.Text {
	if len(texts) <= mostShown {
		return texts
	}
	return append(texts[:mostShown], channels.Text{{Text: "… +" + strconv.Itoa(len(texts)-mostShown)}})
}

func joined(texts []channels.Text, separator string) (all channels.Text) {
	for i, text := range texts {
		if i > 0 {
			all = append(all, channels.Span{Text: separator})
		}
		all = append(all, text...)
	}
	return all
}

// Script writes the log for people to read, each statement under its number and class.
func (l Log) Script() string {
	const longestData = 64 << 10
	var script strings.Builder
	for _, action := range l.Actions {
		fmt.Fprintf(&script, "[%d] %s", action.Seq, action.Class)
		for _, name := range slices.Sorted(maps.Keys(action.Settings)) {
			fmt.Fprintf(&script, ", %s = %s", name, strings.ReplaceAll(action.Settings[name], "\n", " "))
		}
		// The indent keeps a statement from passing a line of its own off as a heading.
		line := func(text string) {
			script.WriteString("\n  " + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n  "))
		}
		if action.Prepare != "" {
			line(action.Prepare)
		}
		line(action.SQL)
		for i, value := range action.Parameters {
			line(fmt.Sprintf("$%d = %s", i+1, value))
		}
		if len(action.Data) > longestData {
			line(strings.ToValidUTF8(action.Data[:longestData], "") + "… " + humanize.Bytes(uint64(len(action.Data))))
		} else if action.Data != "" {
			line(action.Data)
		}
		script.WriteByte('\n')
	}
	return script.String()
}
