"""Puts SQL values and conditions into words, and finds conditions that leave no row out."""

import re

from sqlglot import exp
from sqlglot.optimizer.simplify import simplify

from hitl.explain.previews.steps import listed, quoted
from hitl.i18n import N_, _

# Each comparison, and its negation.
_COMPARISONS: dict[type[exp.Expr], tuple[str, str]] = {
    exp.EQ: (N_("{left} is {right}"), N_("{left} is not {right}")),
    exp.Is: (N_("{left} is {right}"), N_("{left} is not {right}")),
    exp.NEQ: (N_("{left} is not {right}"), N_("{left} is {right}")),
    exp.GT: (N_("{left} is above {right}"), N_("{left} is at most {right}")),
    exp.LTE: (N_("{left} is at most {right}"), N_("{left} is above {right}")),
    exp.LT: (N_("{left} is below {right}"), N_("{left} is at least {right}")),
    exp.GTE: (N_("{left} is at least {right}"), N_("{left} is below {right}")),
    exp.Like: (N_("{left} fits the pattern {right}"), N_("{left} does not fit {right}")),
    exp.ILike: (N_("{left} fits the pattern {right}"), N_("{left} does not fit {right}")),
    exp.In: (N_("{left} is among {right}"), N_("{left} is not among {right}")),
    exp.Between: (N_("{left} is between {right}"), N_("{left} is not between {right}")),
}
_FOR_DATES = {
    "{left} is above {right}": N_("{left} is after {right}"),
    "{left} is below {right}": N_("{left} is before {right}"),
    "{left} is at least {right}": N_("{left} is {right} or later"),
    "{left} is at most {right}": N_("{left} is {right} or earlier"),
}
_TOTALS: dict[type[exp.Expr], str] = {
    exp.Sum: N_("the total of {value}"),
    exp.Avg: N_("the average of {value}"),
    exp.Max: N_("the highest {value}"),
    exp.Min: N_("the lowest {value}"),
    exp.Count: N_("the count of {value}"),
}
_ARITHMETIC: dict[type[exp.Expr], str] = {exp.Add: "+", exp.Sub: "−", exp.Mul: "×", exp.Div: "÷"}
_OPPOSITES = {exp.EQ: exp.NEQ, exp.GT: exp.LTE, exp.LT: exp.GTE}


def value(node: exp.Expr) -> str:
    """Return a column, a constant or a calculation in words. What has none is quoted."""
    if isinstance(node, exp.Alias | exp.Subquery):
        return value(node.this)
    if isinstance(node, exp.Paren):
        return f"({value(node.this)})"
    if node.is_star and not isinstance(node, exp.Query):
        return _("all columns")
    if isinstance(node, exp.Column | exp.Identifier):
        return quoted(".".join(part.name for part in getattr(node, "parts", [node])))
    if isinstance(node, exp.Literal):
        return quoted(node.name) if node.is_string else node.name
    if isinstance(node, exp.Null):
        return _("empty")
    if isinstance(node, exp.Boolean):
        return _("Yes") if node.this else _("No")
    if isinstance(node, exp.Distinct):
        return _("different {values}", values=listed(map(value, node.expressions)))
    if isinstance(node, exp.Count) and (not node.this or node.this.is_star):
        return _("the number of rows")
    if type(node) in _TOTALS and not node.expressions:
        return _(_TOTALS[type(node)], value=value(node.this))
    if type(node) in _ARITHMETIC:
        return f"{value(node.this)} {_ARITHMETIC[type(node)]} {value(node.expression)}"
    if isinstance(node, exp.Select) and node.args.get("from_"):
        return _("({what} from {rows})", what=listed(map(value, node.selects)), rows=rows(node))
    return quoted(node.sql(comments=False))


def condition(node: exp.Expr, negated: bool = False) -> str:
    """Return a condition in words."""
    if isinstance(node, exp.Not):
        return condition(node.this.unnest(), not negated)
    if type(node) in _COMPARISONS and not node.args.get("symmetric"):
        if isinstance(node, exp.Between):
            others = [node.args["low"], node.args["high"]]
        else:
            others = node.expressions or [node.args.get("query") or node.expression]
        if all(others):
            sentence = _COMPARISONS[type(node)][negated != bool(node.args.get("negate"))]
            if re.match(r"\d{4}-\d\d-\d\d", others[0].name):
                sentence = _FOR_DATES.get(sentence, sentence)
            return _(sentence, left=value(node.this), right=listed(map(value, others)))
    if negated:
        return _("it is not so that ({condition})", condition=condition(node))
    if isinstance(node, exp.Paren):
        return f"({condition(node.this)})"
    if isinstance(node, exp.And | exp.Or):
        first, second = condition(node.this), condition(node.expression)
        if isinstance(node, exp.And):
            return _("{first} and {second}", first=first, second=second)
        return _("{first} or {second}", first=first, second=second)
    return _("{condition} holds", condition=quoted(node.sql(comments=False)))


def name(node: exp.Expr) -> str:
    """Return the name of a table, or of whatever stands in a table's place."""
    if isinstance(node, exp.Schema):
        return name(node.this)
    if isinstance(node, exp.Table) and (node.name or node.db):
        return quoted(".".join(part.name for part in node.parts))
    return value(node)


def rows(statement: exp.Expr, tables: str = "") -> str:
    """Return which rows a statement acts on. The tables default to those that it selects from."""
    if not tables:
        sources = [statement.args["from_"], *statement.args.get("joins", [])]
        tables = listed(name(source.this) for source in sources)
    if found := row_filter(statement):
        text = _("the rows of {table} where {condition}", table=tables, condition=condition(found))
    elif statement.args.get("limit"):
        text = _("the rows of {table}", table=tables)
    else:
        text = _("every row of {table}", table=tables)
    if (limit := statement.args.get("limit")) and limit.expression:
        return _("{rows} (at most {number})", rows=text, number=value(limit.expression))
    return text


def row_filter(statement: exp.Expr) -> exp.Expr | None:
    """Return the statement's WHERE. The inner joins of a change also narrow its rows."""
    parts = [where.this] if (where := statement.args.get("where")) else []
    if isinstance(statement, exp.Update | exp.Delete):
        for join in statement.find_all(exp.Join):
            own = join.find_ancestor(exp.Select, exp.Update, exp.Delete) is statement
            if own and not join.side and join.args.get("on"):
                parts.append(join.args["on"])
    return exp.and_(*parts) if len(parts) > 1 else next(iter(parts), None)


def may_match_every_row(node: exp.Expr, tables: set[str]) -> bool:
    """Return whether a condition plainly fails to tell the rows of these tables apart."""
    while isinstance(node, exp.Paren):
        node = node.this
    if isinstance(node, exp.And):
        return all(may_match_every_row(part, tables) for part in node.flatten())
    if isinstance(node, exp.Or):
        parts = list(node.flatten())
        return any(may_match_every_row(part, tables) or _opposite(part) in parts for part in parts)
    simple = simplify(node.copy())
    if isinstance(simple, exp.Boolean):
        return bool(simple.this)
    if not any(_is_of_row(column, node, tables) for column in node.find_all(exp.Column)):
        return node.key != "null"
    return _is_trivial(node, tables)


def _is_of_row(column: exp.Column, within: exp.Expr, tables: set[str]) -> bool:
    select = column.find_ancestor(exp.Select)
    if select is None or select is within.find_ancestor(exp.Select):
        return not column.table or column.table.lower() in tables
    return column.table.lower() in tables or bool(select.args.get("where") and not column.table)


def _opposite(node: exp.Expr) -> exp.Expr | None:
    if isinstance(node, exp.Not):
        return node.this.unnest()  # type: ignore[no-any-return]
    if node.args.get("negate"):
        return type(node)(this=node.this.copy(), expression=node.expression.copy())
    for kind, opposite in _OPPOSITES.items():
        if isinstance(node, kind):
            return opposite(this=node.this.copy(), expression=node.expression.copy())
    return None


def _is_trivial(node: exp.Expr, tables: set[str]) -> bool:
    """Return whether a comparison is like `a = a`, `a LIKE '%'` or `id > 0`."""
    negated = bool(node.args.get("negate"))
    if isinstance(node, exp.Not):
        node, negated = node.this.unnest(), True
    left, right = node.this, node.expression
    is_id = isinstance(left, exp.Column) and left.name.lower() in ("id", "rowid")
    if negated:
        return (isinstance(node, exp.Is) and is_id and isinstance(right, exp.Null)) or (
            isinstance(node, exp.NEQ | exp.GT | exp.LT) and left == right
        )
    if isinstance(node, exp.EQ | exp.NullSafeEQ | exp.GTE | exp.LTE | exp.Like) and left == right:
        return True
    if isinstance(node, exp.Like | exp.ILike):
        return right.is_string and set(right.name) == {"%"}
    if isinstance(node, exp.GT | exp.GTE | exp.NEQ) and is_id and right.is_number:
        return bool(right.to_py() <= (1 if isinstance(node, exp.GTE) else 0))
    if isinstance(node, exp.In) and (query := node.args.get("query")):
        select = query.unnest()
        return (
            {key for key, part in select.args.items() if part} == {"expressions", "from_"}
            and select.args["from_"].name.lower() in tables
            and select.selects[0].name == left.name
        )
    return False
