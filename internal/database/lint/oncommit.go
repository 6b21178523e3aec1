package lint

// OnCommit is a temporary table that each commit empties or, if Drops is set, that the next one drops.
type OnCommit struct {
	Table string `json:"table"`
	Drops bool   `json:"drops,omitempty"`
}

func (s *Statement) findOnCommit(tree node) {
	var action, table string
	switch kind, body := tree.open(); kind {
	case "CreateStmt":
		action, table = body.text("oncommit"), body.get("relation").text("relname")
	case "CreateTableAsStmt":
		action, table = body.get("into").text("onCommit"), body.get("into", "rel").text("relname")
	}
	if action == "ONCOMMIT_DROP" || action == "ONCOMMIT_DELETE_ROWS" {
		s.OnCommit = &OnCommit{Table: table, Drops: action == "ONCOMMIT_DROP"}
	}
}
