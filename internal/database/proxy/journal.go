package proxy

import (
	"maps"
	"slices"

	"elfbot/internal/database/lint"
)

// Entry is a statement that committed, with all that it takes to run it again.
type Entry struct {
	lint.Statement
	Bound
	// Prepare is the PREPARE of the statement that an EXECUTE runs.
	Prepare string `json:"prepare,omitempty"`
	// Data is the input of COPY FROM STDIN.
	Data []byte `json:"data,omitempty"`
	// Settings are those that the session had changed.
	Settings map[string]string `json:"settings,omitempty"`
	// Commits is set on the last statement of a transaction.
	Commits bool `json:"commits,omitempty"`
}

// Bound holds a statement's parameters as the client sent them. A nil value is NULL.
type Bound struct {
	Types []uint32 `json:"types,omitempty"`
	// Inferred are the types that the server told the client of, for showing binary values.
	Inferred []uint32 `json:"inferred,omitempty"`
	Formats  []int16  `json:"formats,omitempty"`
	Values   [][]byte `json:"values,omitempty"`
}

// Size is about what the entry takes to keep, in bytes.
func (e Entry) Size() int {
	size := len(e.SQL) + len(e.Prepare) + len(e.Data)
	for _, value := range e.Values {
		size += len(value)
	}
	for name, value := range e.Settings {
		size += len(name) + len(value)
	}
	return size
}

// state is what a rollback restores. Its maps are replaced, never changed.
type state struct {
	savepoint string
	entries   int
	size      int
	// lasting holds the settings that outlive the transaction, and current those in force.
	lasting, current map[string]string
}

// journal follows a session's transactions.
type journal struct {
	state
	pending []Entry
	// marks begins with the state at the start of the transaction.
	marks    []state
	startup  map[string]string
	prepared map[string]lint.Statement
	record   func([]Entry) error
}

func newJournal(settings map[string]string, record func([]Entry) error) *journal {
	settings = maps.Clone(settings)
	maps.DeleteFunc(settings, func(name, _ string) bool { return !carried(name) })
	j := &journal{startup: settings, prepared: map[string]lint.Statement{}, record: record}
	j.restart(settings)
	return j
}

func (j *journal) restart(settings map[string]string) {
	j.state = state{lasting: settings, current: settings}
	j.pending, j.marks = nil, append(j.marks[:0], j.state)
}

func (j *journal) commit() (err error) {
	if slices.ContainsFunc(j.pending, func(e Entry) bool { return !e.Needed }) {
		j.pending[len(j.pending)-1].Commits = true
		err = j.record(j.pending)
	}
	j.restart(j.lasting)
	return err
}

func (j *journal) rollback() { j.restart(j.marks[0].lasting) }

// completed notes a statement that the server has carried out.
func (j *journal) completed(entry Entry, tag string) error {
	switch change := entry.Session; change.Kind {
	case lint.End:
		if tag == "COMMIT" {
			return j.commit()
		}
		j.rollback()
	case lint.Savepoint:
		j.savepoint = change.Name
		j.marks = append(j.marks, j.state)
	case lint.Release:
		j.marks = j.marks[:max(1, j.mark(change.Name))]
	case lint.RollbackTo:
		j.marks = j.marks[:j.mark(change.Name)+1]
		j.state = j.marks[len(j.marks)-1]
		j.pending = j.pending[:j.entries]
	case lint.Set, lint.Reset:
		if j.current = j.changed(j.current, change); !change.Local {
			j.lasting = j.changed(j.lasting, change)
		}
	case lint.Prepare:
		j.prepared[change.Name] = entry.Statement
	default:
		if prepare, known := j.prepared[entry.Executes]; known {
			entry.Statement, entry.Prepare = entry.Running(prepare), prepare.SQL
		}
		if entry.Replayed() {
			entry.Settings = j.current
			j.pending = append(j.pending, entry)
			j.entries, j.size = len(j.pending), j.size+entry.Size()
		}
		// What cannot run in a transaction has committed by itself.
		if tag == "VACUUM" {
			return j.commit()
		}
	}
	return nil
}

func (j *journal) mark(savepoint string) int {
	for i, mark := range slices.Backward(j.marks) {
		if mark.savepoint == savepoint {
			return i
		}
	}
	return 0
}

func (j *journal) changed(settings map[string]string, change lint.SessionChange) map[string]string {
	if change.Kind == lint.Reset && change.Name == "" {
		return j.startup
	}
	if !carried(change.Name) {
		return settings
	}
	settings = maps.Clone(settings)
	if initial, given := j.startup[change.Name]; change.Kind == lint.Set {
		settings[change.Name] = change.Value
	} else if given {
		settings[change.Name] = initial
	} else {
		delete(settings, change.Name)
	}
	return settings
}
