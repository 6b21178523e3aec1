package store

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"testing"
)

func FuzzOnlyAWholeBackupIsRead(f *testing.F) {
	rows := `{"kind":"elfbot-backup","format":1}` + "\n" + `{"table":"t","key":"aw==","value":"dg=="}` + "\n"
	f.Add(fmt.Appendf(nil, "%s{\"sha256\":\"%x\"}\n", rows, sha256.Sum256([]byte(rows))))
	f.Add([]byte(rows))
	f.Fuzz(func(t *testing.T, backup []byte) {
		var tables []string
		err := readBackup(bufio.NewReader(bytes.NewReader(backup)), func(line backupLine) error {
			tables = append(tables, line.Table)
			return nil
		})
		if err == nil && !bytes.HasPrefix(backup, []byte(rows)) {
			t.Errorf("read %v from a backup that does not match its checksum", tables)
		}
	})
}
