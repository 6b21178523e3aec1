package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"elfbot/tool"
)

var (
	readers  = strings.Fields("cat echo head ls pwd tail true wc")
	highRisk = strings.Fields("mkfs dd shutdown reboot halt poweroff sudo su runas chown icacls takeown useradd userdel usermod passwd mount umount iptables ufw firewall-cmd netsh curl wget nc ncat netcat scp ssh ftp telnet reg net wmic sc powershell pwsh del format")
)

// Programs lists the programs whose arguments elfbot understands.
func Programs() []string { return slices.Clone(readers) }

// OpenEnded reports whether a program is an interpreter, a launcher or of high risk.
func OpenEnded(program string) bool { return !slices.Contains(readers, program) }

func analyse(command, dir string, _ *Place) tool.Facts {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return tool.Facts{Fault: &tool.Fault{Position: "1:1", Problem: err.Error()}}
	}
	facts := tool.Facts{}
	if len(file.Stmts) != 1 || strings.ContainsAny(command, "<>$`'\"\\*?[{~=(&|") {
		facts.Parts = append(facts.Parts, tool.Part{Text: command, Effect: tool.EffectShell, Unknown: command})
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 {
			continue
		}
		part := tool.Part{Text: command[call.Pos().Offset():call.End().Offset()], Program: call.Args[0].Lit(), Effect: tool.EffectUnlisted}
		switch {
		case slices.Contains(readers, part.Program):
			part.Effect = tool.EffectRead
		case slices.Contains(highRisk, part.Program):
			part.Effect = tool.EffectHighRisk
		case part.Program == "git":
			part.Effect = tool.EffectChange
		}
		for _, arg := range call.Args[1:] {
			part.Paths = append(part.Paths, tool.PathUse{Path: join(dir, arg.Lit()), Access: tool.AccessRead})
		}
		facts.Parts = append(facts.Parts, part)
	}
	return facts
}
