"""Puts a statement into words, or raises `NoWords` at the first part that is not listed here."""

import re

from sqlglot import exp

from hitl.explain.previews.steps import NoWords, exact, listed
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
_ARITHMETIC: dict[type[exp.Expr], str] = {exp.Add: "+", exp.Sub: "−", exp.Mul: "×"}


def sentence(node: exp.Expr) -> str:
    """Return all that a statement does."""
    match node:
        case exp.Select() if source := node.args.get("from_"):
            _only(node, "expressions from_ where order limit")
            if len({type(each) in _TOTALS for each in node.selects}) > 1:
                raise NoWords  # databases differ on which row a column beside a total is from
            what = listed(map(_result, node.selects))
            return _("Reads {what} from {rows}.", what=what, rows=_rows(node, source.this))
        case exp.Delete():
            _only(node, "this where")
            return _("Deletes {rows}.", rows=_rows(node, node.this))
        case exp.Update() if all(type(each) is exp.EQ for each in node.expressions):
            _only(node, "this expressions where")
            values = listed(_setting(each.this, each.expression) for each in node.expressions)
            return _("Changes {rows}: {values}.", rows=_rows(node, node.this), values=values)
        case exp.Insert(this=exp.Schema() as table, expression=exp.Values(expressions=[row])):
            _only(node, "this expression")
            _only(node.expression, "expressions")
            if len(table.expressions) == len(row.expressions):
                values = listed(map(_setting, table.expressions, row.expressions))
                into = _name(table.this)
                return _("Adds a row to {table}, with {values}.", table=into, values=values)
        case exp.TruncateTable(expressions=[table]):
            _only(node, "expressions")
            return _("Deletes {rows}.", rows=_rows(node, table))
        case exp.Drop() if node.text("kind").upper() == "TABLE":
            _only(node, "this tables kind")
            names = listed(map(_name, node.args.get("tables") or [node.this]))
            return _("Deletes {name} altogether, with every row in it.", name=names)
    raise NoWords


def _only(node: exp.Expr, understood: str) -> None:
    """Refuse a node that has any part besides those that its words take in."""
    if any(part and key not in understood.split() for key, part in node.args.items()):
        raise NoWords


def _name(node: exp.Expr) -> str:
    if isinstance(node, exp.Identifier):
        return exact(node.name)
    if isinstance(node, exp.Table | exp.Column):
        _only(node, "this table db catalog")
        if all(isinstance(part, exp.Identifier) for part in node.parts):
            return exact(".".join(part.name for part in node.parts))
    raise NoWords


def _rows(statement: exp.Expr, table: exp.Expr) -> str:
    name, order, limit = _name(table), statement.args.get("order"), statement.args.get("limit")
    if where := statement.args.get("where"):
        condition = _condition(where.this)
        text = _("the rows of {table} where {condition}", table=name, condition=condition)
    elif limit:
        text = _("the rows of {table}", table=name)
    else:
        text = _("every row of {table}", table=name)
    if order:
        _only(order, "expressions")
        text = _("{rows}, sorted by {keys}", rows=text, keys=listed(map(_key, order.expressions)))
    if limit:
        _only(limit, "expression")
        if not (isinstance(limit.expression, exp.Literal) and limit.expression.is_int):
            raise NoWords
        text = _("{rows} (at most {number} results)", rows=text, number=limit.expression.name)
    return text


def _key(node: exp.Expr) -> str:
    _only(node, "this desc nulls_first")
    name = _name(node.this)
    return _("{column} from the highest down", column=name) if node.args.get("desc") else name


def _result(node: exp.Expr) -> str:
    if isinstance(node, exp.Star):
        _only(node, "")
        return _("all columns")
    if type(node) not in _TOTALS or not node.this:
        return _name(node)
    _only(node, "this big_int")
    if isinstance(node, exp.Count) and isinstance(node.this, exp.Star):
        return _("the number of rows")
    return _(_TOTALS[type(node)], value=_name(node.this))


def _setting(column: exp.Expr, cell: exp.Expr) -> str:
    value = _("empty") if isinstance(cell, exp.Null) else _value(cell)
    return _("{column} set to {value}", column=_name(column), value=value)


def _value(node: exp.Expr) -> str:
    match node:
        case exp.Literal():
            return exact(node.name) if node.is_string else node.name
        case exp.Neg() if node.this.is_number:
            return f"−{_value(node.this)}"
        case exp.Boolean():
            return _("Yes") if node.this else _("No")
        case exp.Paren():
            return f"({_value(node.this)})"
        # Any other name may be a keyword such as DEFAULT or SYSDATE, or in quotation marks a text.
        case exp.Column() if (pair := node.find_ancestor(exp.EQ)) and pair.this == node:
            return _("the row's {column}", column=_name(node))
    if type(node) not in _ARITHMETIC:
        raise NoWords
    return f"{_value(node.this)} {_ARITHMETIC[type(node)]} {_value(node.expression)}"


def _condition(node: exp.Expr, negated: bool = False) -> str:
    if isinstance(node, exp.Not):
        if isinstance(inner := node.this.unnest(), exp.Not):
            raise NoWords
        return _condition(inner, not negated)
    if isinstance(node, exp.Paren):
        return f"({_condition(node.this, negated)})"
    if isinstance(node, exp.And | exp.Or) and not negated:
        first, second = _condition(node.this), _condition(node.expression)
        if isinstance(node, exp.Or):
            return _("{first} or {second}", first=first, second=second)
        both = _("{first} and {second}", first=first, second=second)
        return f"({both})" if isinstance(node.parent, exp.Or) else both
    _only(node, "this expression expressions low high negate")
    others = [node.args[key] for key in ("expression", "low", "high") if node.args.get(key)]
    others += node.expressions
    if type(node) not in _COMPARISONS or not others:
        raise NoWords
    words = _COMPARISONS[type(node)][negated != bool(node.args.get("negate"))]
    if re.match(r"\d{4}-\d\d-\d\d", others[0].name):
        words = _FOR_DATES.get(words, words)
    if isinstance(node, exp.Is) != isinstance(others[0], exp.Null):  # `= NULL` is never true
        raise NoWords
    right = _("empty") if isinstance(node, exp.Is) else listed(map(_value, others))
    return _(words, left=_name(node.this), right=right)
