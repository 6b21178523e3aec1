package pipeline

import (
	"context"
	"fmt"
	"time"

	"elfbot/store"
	"elfbot/tool"
)

// A finished call's output is stored apart from its record, so that all of it
// together can be held to a size. The oldest output goes first. The record
// stays, so a repeat of the call still runs nothing.

// shortOutput is the most bytes that stay in the record, which is longer than that anyway.
const shortOutput = 256

const (
	// outputTable holds a call's stdout and then its stderr, under the call's key.
	outputTable = "outputs"
	// outputsByAge orders the rows of outputTable.
	outputsByAge store.Table[outputEntry] = "outputs_by_age"
	// outputTotal holds their size in bytes, under totalKey.
	outputTotal store.Table[int64] = "outputs_total"
)

const totalKey = "bytes"

type outputEntry struct {
	Key   Key   `json:"key"`
	Bytes int64 `json:"bytes"`
}

// StoredOutput describes output that is not in its call's stored record.
type StoredOutput struct {
	// AgeKey is its key in the order of age; empty if it was never stored.
	AgeKey      string `json:"age_key,omitempty"`
	StdoutBytes int    `json:"stdout_bytes"`
	StderrBytes int    `json:"stderr_bytes"`
}

func (o *StoredOutput) bytes() int { return o.StdoutBytes + o.StderrBytes }

// putRecord stores a record, less any output that is stored apart.
func putRecord(tx store.Tx, record *Record) error {
	stored := *record
	if stored.Output != nil && stored.Result != nil {
		bare := *stored.Result
		bare.Stdout, bare.Stderr = "", ""
		stored.Result = &bare
	}
	return records.Put(tx, record.Key().String(), stored)
}

// storeOutput stores a finished call's output, and drops older output to make room.
// The newest is kept whatever its size, since its agent has yet to read it.
func (p *Pipeline) storeOutput(tx store.Tx, record *Record) error {
	result := record.Result
	if result == nil || record.Output != nil || len(result.Stdout)+len(result.Stderr) <= shortOutput {
		return nil
	}
	key := record.Key()
	record.Output = &StoredOutput{
		AgeKey:      store.Key(store.Ordinal(time.Now().UnixNano()), key.Agent, key.ID),
		StdoutBytes: len(result.Stdout), StderrBytes: len(result.Stderr),
	}
	size := int64(record.Output.bytes())
	total, _, err := outputTotal.Get(tx, totalKey)
	if err != nil {
		return err
	}
	// After the cap is lowered, the rest of the excess is left to upkeep.
	freed, err := dropOldestOutput(tx, min(size, total+size-p.KeepOutput))
	if err != nil {
		return err
	}
	tx.Put(outputTable, key.String(), []byte(result.Stdout+result.Stderr))
	if err := outputsByAge.Put(tx, record.Output.AgeKey, outputEntry{key, size}); err != nil {
		return err
	}
	return outputTotal.Put(tx, totalKey, total-freed+size)
}

// dropOldestOutput frees at least the wanted bytes, if there are that many. The caller lowers the total.
func dropOldestOutput(tx store.Tx, wanted int64) (freed int64, err error) {
	if wanted <= 0 {
		return 0, nil
	}
	var oldest []store.Row[outputEntry]
	err = outputsByAge.Scan(tx, store.Span{}, func(ageKey string, entry outputEntry) bool {
		oldest = append(oldest, store.Row[outputEntry]{Key: ageKey, Value: entry})
		freed += entry.Bytes
		return freed < wanted
	})
	for _, row := range oldest {
		outputsByAge.Delete(tx, row.Key)
		tx.Delete(outputTable, row.Value.Key.String())
	}
	return freed, err
}

// trimOutput returns a batch for inBatches that brings the stored output down to limit.
func trimOutput(limit int64) func(store.Tx, string) (string, error) {
	const batchBytes = 1 << 20
	return func(tx store.Tx, _ string) (string, error) {
		total, _, err := outputTotal.Get(tx, totalKey)
		if err != nil {
			return "", err
		}
		freed, err := dropOldestOutput(tx, min(batchBytes, total-limit))
		if err != nil || freed == 0 {
			return "", err
		}
		return "more", outputTotal.Put(tx, totalKey, total-freed)
	}
}

// shedOutput makes room in a store whose disk is full: from older output, or
// failing that from the call's own. It reports whether it found any.
func (t *trip) shedOutput(ctx context.Context) bool {
	var more string
	err := t.Store.Update(ctx, func(tx store.Tx) (err error) {
		more, err = trimOutput(0)(tx, "")
		return err
	})
	if err == nil && more != "" {
		return true
	}
	result := t.record.Result
	if result == nil || result.Dropped || len(result.Stdout)+len(result.Stderr) <= shortOutput {
		return false
	}
	t.record.Result = withoutOutput(result, "because the disk of elfbot's data_dir is full")
	return true
}

// forgetOutput removes what is left of a call's output.
func forgetOutput(tx store.Tx, record *Record) error {
	if record.Output == nil {
		return nil
	}
	entry, found, err := outputsByAge.Get(tx, record.Output.AgeKey)
	if err != nil || !found {
		return err
	}
	total, _, err := outputTotal.Get(tx, totalKey)
	if err != nil {
		return err
	}
	outputsByAge.Delete(tx, record.Output.AgeKey)
	tx.Delete(outputTable, entry.Key.String())
	return outputTotal.Put(tx, totalKey, total-entry.Bytes)
}

// loadOutput puts a stored record's output back in its result, or else word that it is gone.
func loadOutput(r store.Reader, record *Record) error {
	if record.Output == nil || record.Result == nil {
		return nil
	}
	raw, err := r.Get(outputTable, record.Key().String())
	if err != nil {
		return err
	}
	if len(raw) != record.Output.bytes() {
		record.Result = withoutOutput(record.Result, "to make room for newer output (see keep_output_mb in [server])")
		return nil
	}
	split := record.Output.StdoutBytes
	record.Result.Stdout, record.Result.Stderr = string(raw[:split]), string(raw[split:])
	return nil
}

// withoutOutput returns a result whose stderr says why it has no other output.
// Every door passes stderr on, so none shows the result as merely empty.
func withoutOutput(result *tool.Result, why string) *tool.Result {
	dropped := *result
	dropped.Dropped, dropped.Truncated, dropped.Stdout = true, true, ""
	dropped.Stderr = fmt.Sprintf("elfbot: this call ran and exited with %d, but its output was dropped %s. "+
		"It was not run again; to run it anew, send it with a new id.\n", result.ExitCode, why)
	return &dropped
}
