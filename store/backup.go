package store

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	backupKind = "elfbot-backup"
	// An import commits this much at a time.
	importRows  = 2000
	importBytes = 2 << 20
)

var errTruncated = errors.New("the backup is cut off before its end; export it again")

// A backup is JSON Lines: a backupHeader, then backupLines, of which the last
// holds only the digest of all bytes before it.
type backupHeader struct {
	Kind   string `json:"kind"`
	Format int    `json:"format"`
}

type backupLine struct {
	Table  string `json:"table,omitempty"`
	Key    []byte `json:"key,omitempty"`
	Value  []byte `json:"value,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
}

// dump visits every row that is not the store's own.
func dump(ctx context.Context, s Store, visit func(backupLine) error) error {
	db, ok := s.(*database)
	if !ok {
		return errors.New("only a store from store.Open can be backed up or restored")
	}
	return db.backend.dump(ctx, func(table, key string, value []byte) error {
		if table == string(metaTable) {
			return nil
		}
		return visit(backupLine{Table: table, Key: []byte(key), Value: value})
	})
}

// Export writes a backup of one consistent state. Updates go on meanwhile.
func Export(ctx context.Context, s Store, w io.Writer) error {
	buffered, digest := bufio.NewWriter(w), sha256.New()
	encoder := json.NewEncoder(io.MultiWriter(buffered, digest))
	if err := encoder.Encode(backupHeader{backupKind, format}); err != nil {
		return err
	}
	if err := dump(ctx, s, func(line backupLine) error { return encoder.Encode(line) }); err != nil {
		return err
	}
	if err := encoder.Encode(backupLine{SHA256: hex.EncodeToString(digest.Sum(nil))}); err != nil {
		return err
	}
	return buffered.Flush()
}

// Import restores a backup into an empty store. If it fails, it empties the
// store again; if even that fails, Open refuses the store.
func Import(ctx context.Context, s Store, r io.Reader) error {
	err := dump(ctx, s, func(backupLine) error {
		return errors.New("the store already holds data; import into a new data_dir, Redis database or store.prefix")
	})
	if err != nil {
		return err
	}
	err = s.Update(ctx, func(tx Tx) error {
		if err := checkFormat(tx); err != nil {
			return err
		}
		return metaTable.Put(tx, importingKey, 1)
	})
	if err != nil {
		return err
	}
	tables, err := restore(ctx, s, r)
	ctx = context.WithoutCancel(ctx)
	if err != nil {
		if undoErr := empty(ctx, s, tables); undoErr != nil {
			return errors.Join(err, undoErr)
		}
	}
	return errors.Join(err, s.Update(ctx, func(tx Tx) error {
		metaTable.Delete(tx, importingKey)
		return nil
	}))
}

// restore returns the tables that it may have written to.
func restore(ctx context.Context, s Store, r io.Reader) (tables []string, err error) {
	var pending []backupLine
	var size int
	flush := func() error {
		defer func() { pending, size = nil, 0 }()
		return s.Update(ctx, func(tx Tx) error {
			for _, line := range pending {
				tx.Put(line.Table, string(line.Key), line.Value)
			}
			return nil
		})
	}
	err = readBackup(bufio.NewReader(r), func(line backupLine) error {
		if !slices.Contains(tables, line.Table) {
			tables = append(tables, line.Table)
		}
		pending, size = append(pending, line), size+len(line.Value)
		if len(pending) < importRows && size < importBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return tables, err
	}
	return tables, flush()
}

func readBackup(r *bufio.Reader, visit func(backupLine) error) error {
	var header backupHeader
	raw, err := r.ReadSlice('\n')
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
		return err
	case json.Unmarshal(raw, &header) != nil || header.Kind != backupKind:
		return errors.New("this is not a backup made by `elfbot store export`")
	case header.Format > format:
		return fmt.Errorf("the backup has format %d, and this elfbot reads up to %d; upgrade elfbot", header.Format, format)
	}
	digest := sha256.New()
	for number := 2; ; number++ {
		digest.Write(raw)
		if raw, err = r.ReadBytes('\n'); errors.Is(err, io.EOF) {
			return errTruncated
		} else if err != nil {
			return err
		}
		var line backupLine
		if err := json.Unmarshal(raw, &line); err != nil || line.Table == string(metaTable) {
			return fmt.Errorf("line %d of the backup is damaged; export it again", number)
		}
		if line.SHA256 != "" {
			if _, err := r.Peek(1); err == nil || line.SHA256 != hex.EncodeToString(digest.Sum(nil)) {
				return errors.New("the backup does not match its checksum; export it again")
			}
			return nil
		}
		if err := visit(line); err != nil {
			return err
		}
	}
}

func empty(ctx context.Context, s Store, tables []string) error {
	for len(tables) > 0 {
		var keys []string
		err := s.Update(ctx, func(tx Tx) error {
			keys = nil
			err := tx.Scan(tables[0], Span{}, func(key string, _ []byte) bool {
				keys = append(keys, key)
				return len(keys) < importRows
			})
			for _, key := range keys {
				tx.Delete(tables[0], key)
			}
			return err
		})
		if err != nil {
			return err
		}
		if len(keys) < importRows {
			tables = tables[1:]
		}
	}
	return nil
}
