package lint

import (
	"slices"
	"strings"
)

func (s *Statement) findNames(tree node) {
	seen := map[Name]bool{}
	note := func(name Name) {
		if name.Schema != "" && !seen[name] {
			seen[name], s.Names = true, append(s.Names, name)
		}
	}
	tree.walk(func(field string, child node) bool {
		switch {
		case field == "CreateSchemaStmt":
			note(Name{Schema: child.text("schemaname")})
		case field == "AlterDefaultPrivilegesStmt":
			// Without IN SCHEMA it holds for every schema.
			var schemas []string
			for _, item := range child.list("options") {
				if option := item.get("DefElem"); option.text("defname") == "schemas" {
					schemas = option.get("arg", "List").names("items")
				}
			}
			s.Unreadable = s.Unreadable || len(schemas) == 0
			for _, schema := range schemas {
				note(Name{Schema: schema})
			}
		case field == "GrantStmt" && (child.text("objtype") == "OBJECT_SCHEMA" || child.text("targtype") == "ACL_TARGET_ALL_IN_SCHEMA"):
			for _, schema := range child.names("objects") {
				note(Name{Schema: schema})
			}
		case field == "FuncCall":
			// A superuser is shown settings that the fork's role is not.
			s.Code = s.Code || last(child.names("funcname")) == "current_setting"
		case field == "DropStmt":
			for _, name := range droppedNames(child) {
				note(name)
			}
		case field == "CreateSeqStmt" || field == "AlterSeqStmt" || field == "CompositeTypeStmt":
			note(Name{Schema: child.get("sequence").text("schemaname") + child.get("typevar").text("schemaname")})
			return false
		case child.text("objtype") == "OBJECT_INDEX" || child.text("renameType") == "OBJECT_INDEX":
			note(Name{Schema: child.get("relation").text("schemaname")})
			return false
		case child.has("relname"):
			name := Name{child.text("schemaname"), child.text("relname")}
			note(name)
			s.readsCatalog(name)
		}
		return true
	})
}

// readsCatalog minds the views that show the parent's role more than they show the fork's.
func (s *Statement) readsCatalog(name Name) {
	s.Code = s.Code || strings.HasPrefix(name.Relation, "pg_") || name.Schema == "information_schema"
	if strings.HasPrefix(name.Relation, "pg_stats") || slices.Contains([]string{"pg_user_mappings", "_pg_user_mappings", "user_mapping_options", "pg_stat_activity", "pg_stat_statements"}, name.Relation) {
		s.Obstacle = name.Relation + " shows secrets and others' data on the parent; write the values out"
	}
}

func droppedNames(drop node) (names []Name) {
	for _, object := range drop.list("objects") {
		parts := object.get("List").names("items")
		switch kind := drop.text("removeType"); {
		case kind == "OBJECT_SCHEMA":
			names = append(names, Name{Schema: object.get("String").text("sval")})
		case len(parts) < 2:
		case kind == "OBJECT_TABLE" || kind == "OBJECT_VIEW" || kind == "OBJECT_MATVIEW":
			names = append(names, Name{parts[len(parts)-2], last(parts)})
		case kind == "OBJECT_INDEX" || kind == "OBJECT_SEQUENCE":
			names = append(names, Name{Schema: parts[len(parts)-2]})
		}
	}
	return names
}

func relationName(relation node) string {
	return strings.TrimPrefix(relation.text("schemaname")+"."+relation.text("relname"), ".")
}
