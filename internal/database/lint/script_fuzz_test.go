package lint

import (
	"slices"
	"testing"

	"elfbot/tool"
)

func FuzzEveryStatementOfAScriptGetsAClass(f *testing.F) {
	f.Add("COPY t FROM STDIN;\n1\n\\.\nDELETE FROM t; nonsense '; SELECT $a$ ; $a$")
	f.Add("PREPARE p AS UPDATE t SET a = 1 WHERE a > 0 OR a <= 0; EXECUTE p; /* (")
	f.Fuzz(func(t *testing.T, text string) {
		for _, statement := range Script(text) {
			if !slices.Contains(tool.Classes, statement.Class) {
				t.Errorf("%q has the class %q", statement.SQL, statement.Class)
			}
		}
	})
}
