package database

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"elfbot/internal/database/replay"
	"elfbot/tool"
)

// worstFirst orders the statements' indexes by class, and then by the rows that they delete and update.
// A migration tool's bookkeeping comes last.
func (w work) worstFirst(report replay.Report) []int {
	type weight struct {
		class, deleted, updated int64
	}
	order, weights := make([]int, len(w.log)), make([]weight, len(w.log))
	for i, entry := range w.log {
		order[i] = i
		if entry.Bookkeeping != nil {
			continue
		}
		weights[i].class = int64(slices.Index(tool.Classes, entry.Class))
		for _, rows := range report.Statements[i].Rows {
			weights[i].deleted += rows.Deleted
			weights[i].updated += rows.Updated
		}
	}
	slices.SortStableFunc(order, func(i, j int) int {
		a, b := weights[i], weights[j]
		return cmp.Or(cmp.Compare(b.class, a.class), cmp.Compare(b.deleted, a.deleted), cmp.Compare(b.updated, a.updated))
	})
	return order
}

// promptScript has the worst statements at the top, which is all that a chat shows, and every bound at the end.
func (w work) promptScript(report replay.Report, shown replay.Effects) string {
	actions := w.actions().Actions
	var ordered Log
	for _, i := range w.worstFirst(report) {
		ordered.Actions = append(ordered.Actions, actions[i])
	}
	script := ordered.Script()
	if len(shown.Rows) > 0 {
		script += "rows: " + describeRows(shown.Rows) + "\n"
	}
	if len(shown.Rewrites) > mostShown {
		script += "rewrites: " + strings.Join(shown.Rewrites, ", ") + "\n"
	}
	if len(shown.Exclusive) > 1 {
		script += "exclusive locks: " + strings.Join(shown.Exclusive, ", ") + "\n"
	}
	return script
}

func describeRows(all []replay.Rows) string {
	var parts []string
	for _, rows := range all {
		parts = append(parts, rows.String())
	}
	return cmp.Or(strings.Join(parts, "; "), "none")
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
