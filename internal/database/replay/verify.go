package replay

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"elfbot/internal/database/proxy"
)

// What a client read in the fork shaped what it wrote. So a replay asks each of
// its questions again, at the same point of the log. The replay on the parent as
// it was must repeat the answers that the client saw, and notes them as Expected.
// Every later replay, the promotion included, must then give the same.

// Expected is what a promotion must find on the parent.
type Expected struct {
	Answers map[string]expectation `json:"answers"`
	// Definitions is the parent's schema at the dry run. It is set only if the client looked at the catalogs.
	Definitions string `json:"definitions,omitempty"`
}

type expectation struct {
	Hash    uint64 `json:"hash"`
	Lenient bool   `json:"lenient,omitempty"`
}

// ReadError says that the log rests on an answer that the parent would not give.
type ReadError struct {
	// SQL is the statement whose answer differs.
	SQL string
	// Stale is set when the parent has changed. Otherwise even a copy of the fork's start answers differently.
	Stale bool
	// Undone is set when the statement did not commit, so that all its tables count.
	Undone bool
}

func (e *ReadError) Error() string {
	read := fmt.Sprintf("%.300s", strings.Join(strings.Fields(e.SQL), " "))
	switch {
	case !e.Stale:
		return "unrepeatable_read: “" + read + "” answers differently each time that the log is run, as with random keys, " +
			"ids used up by a rollback, or overlapping transactions; supply the keys, or read and write in one statement"
	case e.Undone:
		return "stale_read: “" + read + "” failed or was rolled back, and what it could see has changed on the parent"
	}
	return "stale_read: “" + read + "” now answers differently on the parent"
}

// stage is which of a log's replays this is.
type stage uint8

const (
	onOldParent stage = iota
	onNewParent
	onRealParent
)

// verifier checks a client's reads during one replay.
type verifier struct {
	job   Job
	stage stage
	// reads holds those that count, by the number of statements before them.
	reads    map[int][]proxy.Read
	usage    *usage
	expected *Expected
	// redefined is set when the parent's schema has changed since the fork.
	redefined bool
	// sawCatalogs is set once a read has been found to use them.
	sawCatalogs bool
	// unrepeated is a read of rows that was checked by its tables, and so not against what the client saw.
	unrepeated string
	types      *pgtype.Map
}

func (j Job) newVerifier(stage stage, expected *Expected, redefined bool) *verifier {
	v := &verifier{
		job: j, stage: stage, reads: map[int][]proxy.Read{}, usage: newUsage(j.Log),
		expected: expected, redefined: redefined, types: pgtype.NewMap(),
	}
	for _, read := range j.Reads {
		if read.After < len(j.Log) || read.After == len(j.Log) && mayHaveEndedTheWork(read) {
			v.reads[read.After] = append(v.reads[read.After], read)
		}
	}
	return v
}

// mayHaveEndedTheWork reports whether a read after the last write may be why there were no more.
func mayHaveEndedTheWork(read proxy.Read) bool {
	return read.Lost == "" && !read.Undone && !read.Output.Copied && read.Answer.FoundNothing()
}

// collector returns one for the answer to a statement that had after statements of the log before its client went on.
func (v *verifier) collector(entry proxy.Entry, after int) *collector {
	// A day covers every time zone, for a column that has none.
	c := &collector{limit: -1, since: v.job.Base.Made.Add(-24 * time.Hour), types: v.types}
	if entry.Answer != nil && entry.Answer.Partial {
		c.limit = entry.Answer.Rows
	}
	c.judge = func(column int, field pgconn.FieldDescription) leniency {
		isTime := field.DataTypeOID == pgtype.TimestamptzOID || field.DataTypeOID == pgtype.TimestampOID
		switch {
		case isTime && v.usage.mayUseTime(after):
			return noValues // a client writes a time back in a form of its own, so any time may be this one
		case isTime:
			return recentTimes
		case field.DataTypeOID == pgtype.UUIDOID && !v.usage.mayUseUUID(after):
			return allValues
		case entry.Output.Generated && entry.Answer != nil && !v.mayUseColumn(entry.Answer, column, field, after):
			return allValues
		}
		return noValues
	}
	return c
}

func (v *verifier) mayUseColumn(answer *proxy.Answer, column int, field pgconn.FieldDescription, after int) bool {
	if int64(len(answer.Values)) < answer.Rows {
		return v.usage.work > after
	}
	return slices.ContainsFunc(answer.Values, func(row [][]byte) bool {
		if column >= len(row) || row[column] == nil {
			return false
		}
		text, decoded := string(row[column]), true
		if field.Format == pgtype.BinaryFormatCode {
			text, decoded = proxy.BinaryAsText(v.types, field.DataTypeOID, row[column])
		}
		return !decoded || v.usage.mayUse(text, after)
	})
}

// compare notes an answer, or checks it against the note. Without the client's own, it is noted leniently.
func (v *verifier) compare(key string, entry proxy.Entry, got *collector) error {
	ordered := entry.Output.Ordered
	if v.stage != onOldParent {
		if want, noted := v.expected.Answers[key]; noted && want.Hash != got.hash(ordered, want.Lenient) {
			return &ReadError{SQL: entry.SQL, Stale: true}
		}
		return nil
	}
	exactly, leniently := false, true
	if entry.Answer != nil {
		exactly, leniently = got.repeats(entry.Answer, ordered)
	}
	if !leniently {
		return &ReadError{SQL: entry.SQL}
	}
	lenient := !exactly || entry.Output.Generated
	v.expected.Answers[key] = expectation{got.hash(ordered, lenient), lenient}
	return nil
}

// play runs one statement of the log, and checks what it tells the client.
func (v *verifier) play(ctx context.Context, p *player, seq int) error {
	entry := v.job.Log[seq-1]
	var got *collector
	last := seq == len(v.job.Log)
	if entry.Answer != nil && (!last || entry.Answer.FoundNothing() && v.usage.repeats[identity(entry)] > 1) {
		got = v.collector(entry, seq)
	}
	tag, err := p.playVisibly(ctx, entry, got)
	if err == nil && got != nil {
		err = v.compare("statement "+strconv.Itoa(seq), entry, got)
	}
	if err == nil && v.countMisled(seq, tag) {
		err = &ReadError{SQL: entry.SQL, Stale: v.stage != onOldParent}
	}
	if err != nil {
		return &StatementError{seq, err}
	}
	return nil
}

// countMisled reports whether a statement now affects another number of rows, and the client may have
// acted on the old one. Mostly it does not: the count of a backfill grows with the table, and that is right.
func (v *verifier) countMisled(seq int, tag pgconn.CommandTag) bool {
	entry := v.job.Log[seq-1]
	was, is := pgconn.NewCommandTag(entry.Tag).RowsAffected(), tag.RowsAffected()
	if was == is || entry.Tag == "" {
		return false
	}
	looped := v.usage.repeats[identity(entry)] > 1
	// Whether an UPDATE found its row decides whether a client inserts one.
	branched := (was == 0 || is == 0) && (v.usage.work > seq || entry.Bookkeeping != nil) || is == 0 && tag.Update()
	// A client that saw a short batch took it for the last. It would have gone on after a full one.
	filled := entry.Output != nil && entry.Output.Limited && v.usage.words[strconv.FormatInt(is, 10)] >= seq
	return looped || branched || filled || v.usage.words[strconv.FormatInt(was, 10)] > seq
}
