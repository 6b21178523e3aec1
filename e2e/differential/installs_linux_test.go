package differential

import (
	"path/filepath"
	"testing"

	"elfbot/internal/testbed"
)

// An install for the user cannot do the same inside, so it must fail and name the real path.
func TestAnInstallForTheUserNeverSucceedsIntoAHiddenPlace(t *testing.T) {
	pythonProject := scenario{needs: uv.needs, files: with(uv.files, pip.files)}
	for _, c := range []struct {
		name          string
		on            scenario
		command, path string
	}{
		{"go", scenario{needs: golang.needs, files: map[string]string{"go.mod": "module app\n", "main.go": "package main\nfunc main() {}\n"}},
			"go install .", "go/bin"},
		{"cargo", firstCargo, "cargo install --path .", ".cargo"},
		{"pip", pythonProject, "python3 -m pip install --user --break-system-packages alpha", ".local"},
		{"uv", pythonProject, "uv tool install alpha", ".local/share/uv"},
		{"npm", scenario{needs: npm.needs, files: nodeProject, setUp: "npm config set prefix ~/.npm-global; npm install -g alpha"},
			"npm install -g beta", ".npm-global/lib"},
		{"maven", scenario{needs: maven.needs, files: parentPom, env: maven.env}, "mvn -B -q install | tail", ".m2/repository/org/example/app"},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newMachine(t, c.on)
			m.Write("install.sh", c.command)
			m.Start()
			result := m.call("bash install.sh", asDirectCall).Result
			if result.ExitCode == 0 {
				t.Errorf("the install succeeded: %+v", result)
			}
			testbed.Contains(t, result.Stdout+result.Stderr, filepath.Join(m.Home, c.path))
			m.Write("find.sh", "find ~ -name app -o -name beta")
			testbed.Lacks(t, m.call("bash find.sh", asCall).Result.Stdout, m.Home)
		})
	}
}

var parentPom = map[string]string{"pom.xml": `<project><modelVersion>4.0.0</modelVersion>
	<groupId>org.example</groupId><artifactId>app</artifactId><version>1.0</version><packaging>pom</packaging></project>`}
