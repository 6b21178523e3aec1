package lint

import (
	"slices"
	"strconv"
	"strings"
)

// mayBe reports whether an expression may come out as want for every row.
func mayBe(want bool, expression node) bool {
	kind, body := expression.open()
	if value, constant := expression.constant(); constant && (value == "true" || value == "false") {
		return (value == "true") == want
	}
	switch kind {
	case "BoolExpr":
		return logic(want, body)
	case "BooleanTest":
		test := body.text("booltesttype")
		if !strings.HasSuffix(test, "UNKNOWN") {
			return mayBe(want == (test == "IS_TRUE" || test == "IS_NOT_FALSE"), body.get("arg"))
		}
	case "TypeCast":
		return mayBe(want, body.get("arg"))
	case "CoalesceExpr":
		return mayBe(want, body.list("args")[0])
	case "A_Expr":
		if result, known := compare(body); known {
			return result == want
		}
	case "SubLink":
		// A subquery can be tied to the row only by a column in its own filters.
		if !body.has("testexpr") {
			query := body.get("subselect", "SelectStmt")
			return !query.get("whereClause").contains("ColumnRef") && (query.has("fromClause") || !query.contains("ColumnRef"))
		}
	}
	return kind != "CurrentOfExpr" && !usesColumn(expression)
}

func usesColumn(expression node) (uses bool) {
	expression.walk(func(field string, child node) bool {
		uses = uses || field == "ColumnRef" || field == "subselect" && child.get("SelectStmt", "whereClause").contains("ColumnRef")
		return field != "subselect"
	})
	return uses
}

func logic(want bool, body node) bool {
	operands := body.list("args")
	operator := body.text("boolop")
	if operator == "NOT_EXPR" {
		return mayBe(!want, operands[0])
	}
	if (operator == "OR_EXPR") != want {
		return !slices.ContainsFunc(operands, func(operand node) bool { return !mayBe(want, operand) })
	}
	const mostCompared = 32
	for i, operand := range operands {
		if mayBe(want, operand) || slices.ContainsFunc(operands[:min(i, mostCompared)], func(other node) bool { return opposite(operand, other) || opposite(other, operand) }) {
			return true
		}
	}
	return false
}

// opposite reports whether one test is the negation of the other.
func opposite(a, b node) bool {
	if not := a.get("BoolExpr"); not.text("boolop") == "NOT_EXPR" {
		return same(map[string]any(not.list("args")[0]), map[string]any(b))
	}
	if x, y := a.get("NullTest"), b.get("NullTest"); x != nil && y != nil {
		return x.text("nulltesttype") != y.text("nulltesttype") && same(x["arg"], y["arg"])
	}
	x, y := a.get("A_Expr"), b.get("A_Expr")
	pair := last(x.names("name")) + " " + last(y.names("name"))
	return slices.Contains([]string{"= <>", "< >=", "> <=", "<= >=", "~~ !~~"}, pair) && same(x["lexpr"], y["lexpr"]) && same(x["rexpr"], y["rexpr"])
}

// compare works out a comparison whose result is plain from its text.
func compare(body node) (result, known bool) {
	kind, operator := body.text("kind"), last(body.names("name"))
	left, leftKnown := body.get("lexpr").constant()
	right, rightKnown := body.get("rexpr").constant()
	switch {
	case (operator == "~~" || operator == "~~*") && rightKnown && right != "" && strings.Trim(right, "%") == "":
		return true, true
	case operator == "~" && rightKnown && strings.Trim(right, "^.*") == "":
		return true, true
	case kind == "AEXPR_IN" && operator == "=":
		return true, slices.ContainsFunc(body.get("rexpr", "List").list("items"), func(item node) bool { return same(map[string]any(item), body["lexpr"]) })
	case same(body["lexpr"], body["rexpr"]) && slices.Contains([]string{"=", "<=", ">=", "~~", "~~*", "<>", "<", ">"}, operator):
		return kind != "AEXPR_DISTINCT" && !slices.Contains([]string{"<>", "<", ">"}, operator), true
	case kind == "AEXPR_OP" && operator == "=" && leftKnown && rightKnown && body.get("lexpr").has("A_Const") && body.get("rexpr").has("A_Const"):
		x, errX := strconv.ParseFloat(left, 64)
		y, errY := strconv.ParseFloat(right, 64)
		return x == y, errX == nil && errY == nil
	}
	return false, false
}

// mentions reports whether an expression may use a column of the target.
func mentions(expression, target node) (found bool) {
	name := target.text("relname")
	if target.has("alias") {
		name = target.get("alias").text("aliasname")
	}
	expression.walk(func(field string, child node) bool {
		if fields := child.names("fields"); field == "ColumnRef" {
			found = found || len(fields) == 1 || fields[len(fields)-2] == name
		}
		return true
	})
	return found
}

// selectsItself recognises "id IN (SELECT id FROM target)".
func selectsItself(where, target node) bool {
	link := where.get("SubLink")
	query := link.get("subselect", "SelectStmt")
	from, columns := query.list("fromClause"), query.list("targetList")
	return link.text("subLinkType") == "ANY_SUBLINK" && len(from) == 1 && len(columns) == 1 &&
		from[0].get("RangeVar").text("relname") == target.text("relname") &&
		last(link.get("testexpr", "ColumnRef").names("fields")) == last(columns[0].get("ResTarget", "val", "ColumnRef").names("fields")) &&
		!query.has("limitCount") && !query.has("limitOffset") && !query.has("havingClause") &&
		(!query.has("whereClause") || mayBe(true, query.get("whereClause")))
}
