package lint

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// target is the table whose rows a condition picks.
type target struct {
	// name is what the statement calls it, and selves every name that the same table goes by.
	name, table string
	selves      []string
	// nested is set inside a subquery with tables of its own, to which a bare column may belong.
	nested bool
}

func targetOf(statement node) target {
	relation := statement.get("relation")
	t := target{name: visibleName(relation), table: relation.text("relname")}
	statement.walk(func(_ string, child node) bool {
		const mostSelves = 32
		if child.text("relname") == t.table && len(t.selves) < mostSelves {
			t.selves = append(t.selves, visibleName(child))
		}
		return true
	})
	return t
}

func visibleName(relation node) string {
	return cmp.Or(relation.get("alias").text("aliasname"), relation.text("relname"))
}

// within returns the target as a subquery sees it, which may give its name to another table.
func (t target) within(query node) target {
	t.nested = t.nested || query.has("fromClause")
	for _, from := range query.list("fromClause") {
		from.walk(func(field string, child node) bool {
			if field == "RangeVar" && visibleName(child) == t.name {
				t.name = ""
			}
			return field != "SubLink" && field != "RangeSubselect"
		})
	}
	return t
}

// mentioned reports whether an expression uses a column of the target.
func (t target) mentioned(expression node) (found bool) {
	expression.walk(func(field string, child node) bool {
		switch fields := child.names("fields"); field {
		case "ColumnRef":
			found = found || len(fields) == 1 && !t.nested || len(fields) > 1 && fields[len(fields)-2] == t.name
		case "SelectStmt":
			found = found || t.within(child).mentioned(child)
			return false
		}
		return !found
	})
	return found
}

// alike reports whether two expressions are the same, or one column of the target under two names.
func (t target) alike(a, b node) bool {
	own := func(fields []string) bool {
		return len(fields) == 1 || len(fields) > 1 && slices.Contains(t.selves, fields[len(fields)-2])
	}
	x, y := a.get("ColumnRef").names("fields"), b.get("ColumnRef").names("fields")
	return same(map[string]any(a), map[string]any(b)) || own(x) && own(y) && last(x) == last(y)
}

// mayBe reports whether an expression may come out as want for every row.
func (t target) mayBe(want bool, expression node) bool {
	kind, body := expression.open()
	if value, constant := expression.constant(); constant && (value == "true" || value == "false") {
		return (value == "true") == want
	}
	gives := func(result node) bool { return t.mayBe(want, result) }
	switch kind {
	case "BoolExpr":
		return t.logic(want, body)
	case "BooleanTest":
		test := body.text("booltesttype")
		if !strings.HasSuffix(test, "UNKNOWN") {
			return t.mayBe(want == (test == "IS_TRUE" || test == "IS_NOT_FALSE"), body.get("arg"))
		}
	case "NullTest":
		if neverNull(body.get("arg")) && want == (body.text("nulltesttype") == "IS_NOT_NULL") {
			return true
		}
	case "TypeCast":
		return gives(body.get("arg"))
	case "CoalesceExpr":
		return gives(body.list("args")[0])
	case "CaseExpr":
		return body.has("defresult") && gives(body.get("defresult")) &&
			!slices.ContainsFunc(body.list("args"), func(when node) bool { return !gives(when.get("CaseWhen", "result")) }) ||
			!t.mentioned(expression)
	case "A_Expr":
		if truth := body.get("rexpr", "A_Const", "boolval"); truth != nil && body.text("kind") == "AEXPR_OP" && last(body.names("name")) == "=" {
			return t.mayBe(want == truth.flag("boolval"), body.get("lexpr"))
		}
		if result, known := t.compare(body); known {
			return result == want
		}
	case "SubLink":
		query := body.get("subselect", "SelectStmt")
		if want && body.text("subLinkType") == "EXISTS_SUBLINK" && query.has("whereClause") && !query.has("havingClause") && !query.part("fromClause").contains("quals") {
			// An aggregate gives a row whatever the filter.
			return query.part("targetList").contains("FuncCall") || t.within(query).mayBe(true, query.get("whereClause"))
		}
		if want && t.selectsItself(body, query) {
			return true
		}
	}
	return kind != "CurrentOfExpr" && !t.mentioned(expression)
}

// neverNull knows the system columns, and supposes that a comparison has an answer.
func neverNull(expression node) bool {
	return slices.Contains([]string{"=", "<>", "<", ">", "<=", ">="}, last(expression.get("A_Expr").names("name"))) || expression.has("NullTest") ||
		slices.Contains([]string{"ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"}, last(expression.get("ColumnRef").names("fields")))
}

func (t target) logic(want bool, body node) bool {
	operands := body.list("args")
	operator := body.text("boolop")
	if operator == "NOT_EXPR" {
		return t.mayBe(!want, operands[0])
	}
	if (operator == "OR_EXPR") != want {
		return !slices.ContainsFunc(operands, func(operand node) bool { return !t.mayBe(want, operand) })
	}
	const mostCompared = 32
	for i, operand := range operands {
		if t.mayBe(want, operand) || slices.ContainsFunc(operands[:min(i, mostCompared)], func(other node) bool { return opposite(want, operand, other) || opposite(want, other, operand) }) {
			return true
		}
	}
	return false
}

// opposite reports whether one test holds wherever the other does not.
func opposite(want bool, a, b node) bool {
	if not := a.get("BoolExpr"); not.text("boolop") == "NOT_EXPR" {
		return same(map[string]any(not.list("args")[0]), map[string]any(b))
	}
	if x, y := a.get("NullTest"), b.get("NullTest"); x != nil && y != nil {
		return x.text("nulltesttype") != y.text("nulltesttype") && same(x["arg"], y["arg"])
	}
	x, y := a.get("A_Expr"), b.get("A_Expr")
	pair := last(x.names("name")) + " " + last(y.names("name"))
	if _, constant := x.get("rexpr").constant(); want && constant && pair == "<> <>" {
		return same(x["lexpr"], y["lexpr"]) && !same(x["rexpr"], y["rexpr"])
	}
	return slices.Contains([]string{"= <>", "< >=", "> <=", "<= >=", "~~ !~~"}, pair) && same(x["lexpr"], y["lexpr"]) && same(x["rexpr"], y["rexpr"])
}

// compare works out a comparison whose result is plain from its text.
func (t target) compare(body node) (result, known bool) {
	kind, operator := body.text("kind"), last(body.names("name"))
	pattern := body.get("rexpr")
	if name, _ := functionName(pattern.get("FuncCall")); (name == "like_escape" || name == "similar_to_escape") && pattern.get("FuncCall").has("args") {
		pattern = pattern.get("FuncCall").list("args")[0]
	}
	left, leftKnown := body.get("lexpr").constant()
	right, rightKnown := pattern.constant()
	isLeft := func(item node) bool { return t.alike(item, body.get("lexpr")) }
	items := slices.Concat(body.get("rexpr", "List").list("items"), body.get("rexpr", "A_ArrayExpr").list("elements"))
	switch {
	case (operator == "~~" || operator == "~~*" || kind == "AEXPR_SIMILAR" && operator == "~") && rightKnown && strings.Contains(right, "%") && strings.Trim(right, "%_") == "" && strings.Count(right, "_") < 2:
		return true, true
	case (operator == "~" || operator == "~*") && rightKnown && strings.Trim(right, "^.*+$") == "" && right != "^$":
		return true, true
	case (kind == "AEXPR_IN" || kind == "AEXPR_OP_ANY") && operator == "=", kind == "AEXPR_BETWEEN":
		return true, slices.ContainsFunc(items, isLeft)
	case isLeft(body.get("rexpr")) && slices.Contains([]string{"=", "<=", ">=", "~~", "~~*"}, operator):
		return kind != "AEXPR_DISTINCT", true
	case same(body["lexpr"], body["rexpr"]) && slices.Contains([]string{"<>", "<", ">"}, operator):
		return false, true
	case kind == "AEXPR_OP" && operator == "=" && leftKnown && rightKnown && body.get("lexpr").has("A_Const") && body.get("rexpr").has("A_Const"):
		x, errX := strconv.ParseFloat(left, 64)
		y, errY := strconv.ParseFloat(right, 64)
		return x == y, errX == nil && errY == nil
	}
	return false, false
}

// selectsItself recognises "id IN (SELECT id FROM target)".
func (t target) selectsItself(link, query node) bool {
	from, columns := query.list("fromClause"), query.list("targetList")
	return link.text("subLinkType") == "ANY_SUBLINK" && len(from) == 1 && len(columns) == 1 &&
		from[0].get("RangeVar").text("relname") == t.table &&
		t.alike(link.get("testexpr"), columns[0].get("ResTarget", "val")) &&
		!query.has("limitCount") && !query.has("limitOffset") && !query.has("havingClause") &&
		(!query.has("whereClause") || target{name: visibleName(from[0].get("RangeVar")), table: t.table, selves: t.selves}.mayBe(true, query.get("whereClause")))
}
