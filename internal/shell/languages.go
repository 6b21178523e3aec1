package shell

import (
	"strings"

	"elfbot/tool"
)

// programText returns the code that a program is given, by flag or as its first operand.
func (r *run) programText(flags ...string) string {
	var pieces []word
	for _, kept := range r.values {
		for _, name := range flags {
			if kept.name == name {
				pieces = append(pieces, kept.value)
			}
		}
	}
	if !r.has(traitGiven) && len(r.operands) > 0 {
		pieces = append(pieces, r.operands[0])
	}
	texts := make([]string, len(pieces))
	for i, piece := range pieces {
		if texts[i] = piece.text; !piece.fixed() {
			r.doubt(piece.String())
		}
	}
	return strings.Join(texts, "\n")
}

// awk goes by the words in a program, since "/" cannot be told from a regular
// expression without parsing all of it.
func (r *run) awk() {
	code := r.programText("-e", "--source")
	for _, way := range []string{"system", "getline", "ARGV", "ENVIRON", "SYMTAB", "@load", "@include", "extension", "\\\n"} {
		if strings.Contains(code, way) {
			r.doubt("awk " + way)
		}
	}
	if !strings.ContainsAny(code, "/#") {
		code = withoutStrings(code)
	}
	if printsElsewhere(code) || strings.Contains(code, "@") {
		r.doubt("awk print >")
	}
	// To gawk, such a file is a socket.
	r.doubtOperands(func(text string) bool { return strings.HasPrefix(text, "/inet") })
}

// printsElsewhere reports whether a print statement may be redirected.
func printsElsewhere(code string) bool {
	// Once a statement has a string, a pattern or a comment in it, its end is not known.
	printing, endless := false, false
	for i := 0; i < len(code); i++ {
		switch rest := code[i:]; {
		case strings.HasPrefix(rest, "print"):
			printing = true
		case !printing:
		case strings.HasPrefix(rest, "||") || strings.HasPrefix(rest, ">="):
			i++
		case rest[0] == '>' || rest[0] == '|':
			return true
		case rest[0] == '"' || rest[0] == '/' || rest[0] == '#':
			endless = true
		case rest[0] == ';' || rest[0] == '}':
			printing = endless
		}
	}
	return false
}

// withoutStrings puts underscores for the string literals in code that has no pattern or comment.
func withoutStrings(code string) string {
	var kept []byte
	inString := false
	for i := 0; i < len(code); i++ {
		switch {
		case code[i] == '"':
			inString = !inString
			kept = append(kept, '_')
		case !inString:
			kept = append(kept, code[i])
		case code[i] == '\\':
			i++
		}
	}
	return string(kept)
}

// ripgrep takes in a hidden file if it is of a type that was asked for.
func (r *run) ripgrep() {
	for _, kept := range r.values {
		patterns := map[string]string{
			"py": "*.{py,pyi}", "python": "*.{py,pyi}", "go": "*.go", "rust": "*.rs", "ts": "*.{ts,tsx,cts,mts}", "js": "*.{js,jsx,cjs,mjs,vue}",
			"java": "*.{java,jsp,jspx,properties}", "md": "*.{md,markdown,mdx,mdown,mdwn,mkd,mkdn}",
		}
		if pattern, known := patterns[kept.value.text]; known {
			r.only(word{text: pattern})
		} else if kept.name != "--" {
			r.traits |= traitBroad | traitHidden
		}
	}
}

func (r *run) jq() {
	for _, name := range strings.FieldsFunc(r.programText(), func(c rune) bool { return c != '.' && c != '_' && (c|0x20 < 'a' || c|0x20 > 'z') }) {
		switch name, _, _ = strings.Cut(name, "."); name {
		case "env", "ENV":
			r.raise(tool.EffectEnvironment)
		case "import", "include", "modulemeta":
			r.doubt("jq " + name)
		}
	}
}
