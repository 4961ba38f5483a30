"""The effect of a parsed statement, the tables that it acts on, and whether it spares any row."""

from collections.abc import Iterator

from sqlglot import exp
from sqlglot.optimizer.simplify import simplify

from hitl.explain.explanation import Effect, gravest
from hitl.explain.previews.steps import listed, quoted
from hitl.i18n import N_, _

# sqlglot has a class for most standard functions. These are others that only compute a value.
_PURE_FUNCTIONS = """
    adddate age array_to_json btrim cardinality clock_timestamp conv convert_tz curdate curtime
    database date_format date_part datetime dayname field find_in_set format from_unixtime
    getdate getutcdate glob instr isdate isnumeric json_agg json_array_length json_build_array
    json_build_object json_each json_length json_unquote json_valid jsonb_agg jsonb_array_elements
    jsonb_array_length jsonb_build_object julianday make_date makedate mid now octet_length
    pg_database_size pg_relation_size pg_size_pretty pg_total_relation_size pg_typeof
    pragma_table_info printf quote regexp_matches row_to_json sec_to_time sqlite_version std
    strcmp strftime subdate time time_format time_to_sec timediff to_json to_jsonb total typeof
    plainto_tsquery to_tsquery to_tsvector ts_rank unix_timestamp unixepoch user
    version weekday yearweek
"""
_READING_PRAGMAS = """
    database_list foreign_key_list index_info index_list table_info table_list table_xinfo
"""
# SQL Server needs no semicolon, and sqlglot reads `SELECT 1 DELETE FROM t` as naming a column.
_VERBS = "alter create delete drop exec execute grant insert kill merge shutdown truncate update"
# These statements are one word, so they pass for an alias. A column may well have such a name.
_LONE_VERBS = "checkpoint commit reconfigure revert rollback setuser"
# sqlglot leaves these statements as text.
_UPKEEP = "CLUSTER GRANT OPTIMIZE REFRESH REINDEX RENAME REVOKE VACUUM"
_READS = exp.Query | exp.Values | exp.Show | exp.Describe | exp.Transaction | exp.Use
_DELETES = exp.Delete | exp.Drop | exp.DropPartition | exp.TruncateTable
_WRITES = exp.Insert | exp.Update | exp.Merge | exp.Alter | exp.Into | exp.NextValueFor
_SETS_UP = exp.Grant | exp.Revoke | exp.Commit | exp.Rollback | exp.Comment | exp.Analyze
_STORES = ("TABLE", "DATABASE", "SCHEMA")
# For each effect: the sentence with the tables, and without them.
_OUTLINES = {
    "reads": (N_("Reads from {table}."), N_("This step changes no rows.")),
    "changes": (N_("Can change {table}."), N_("Can change the database.")),
    "deletes": (N_("Can delete from {table}."), N_("Can delete from the database.")),
}


def not_understood() -> str:
    """Return the sentence for SQL whose effect cannot be told."""
    return _("This SQL could not be understood, so what it does is unknown.")


def effect_of(statement: exp.Expr) -> Effect:
    """Return the gravest effect in a statement. A kind that is not listed here is unknown."""
    if _only_describes(statement):
        return "reads"
    own = _effect(statement) or ("reads" if isinstance(statement, _READS) else "unknown")
    return gravest([own, *filter(None, map(_effect, statement.walk()))])


def _effect(node: exp.Expr) -> Effect | None:
    if isinstance(node, _DELETES) or _replaces(node):
        return "deletes"
    if isinstance(node, _WRITES | _SETS_UP):
        return "changes"
    match node:
        case exp.When() if node.text("then").upper() == "DELETE":
            return "deletes"
        case exp.Create():
            is_plain = node.text("kind").upper() in (*_STORES, "VIEW", "INDEX", "SEQUENCE")
            return "changes" if is_plain else "unknown"
        case exp.Command():
            return "changes" if node.name.upper() in _UPKEEP.split() else "unknown"
        case exp.Column() if node.table and node.name.lower() == "nextval":
            return "changes"
        case exp.Anonymous() | exp.AnonymousAggFunc() if (
            node.name.lower() not in _PURE_FUNCTIONS.split()
        ):
            return "unknown"
        case exp.Func() if isinstance(node.parent, exp.Dot) and node.arg_key == "expression":
            return "unknown"
        case exp.Identifier():
            is_alias = node.arg_key == "alias" or isinstance(node.parent, exp.TableAlias)
            verbs = f"{_VERBS} {_LONE_VERBS if is_alias else ''}".split()
            return "unknown" if node.sql().lower() in verbs else None
    return None


def _replaces(node: exp.Expr) -> bool:
    if isinstance(node, exp.Create):
        return bool(node.args.get("replace")) and node.text("kind").upper() in _STORES
    return isinstance(node, exp.Insert) and bool(node.args.get("overwrite"))


def _only_describes(node: exp.Expr) -> bool:
    """Return whether this is an EXPLAIN that does not run its statement, or a PRAGMA that reads."""
    if not isinstance(node, exp.Pragma):
        return isinstance(node, exp.Describe) and "ANALY" not in node.text("style").upper()
    subject = node.this.this if isinstance(node.this, exp.EQ) else node.this
    return str(subject.name).lower() in _READING_PRAGMAS.split()


def outline(effect: Effect, statement: exp.Expr | None = None) -> str:
    """Return a sentence with only the effect, and the statement's tables if they are plain."""
    if effect == "unknown":
        return not_understood()
    if statement is None:
        return _(_OUTLINES[effect][1])
    aliases = {each.name for each in statement.find_all(exp.TableAlias)} | {""}
    tables = [each for each in statement.find_all(exp.Table) if _is_named(each, aliases)]
    is_only = len(set(tables)) == 1 and isinstance(statement, exp.Delete | exp.Update | exp.Alter)
    if effect != "reads" and not is_only:
        alone = sum(_effect(node) is not None for node in statement.walk()) == 1
        tables = [each for each in _targets(statement) if alone and each.name not in aliases]
    cascades = any(node.args.get("cascade") or node.text("option") for node in statement.walk())
    names = "" if cascades else _names(tables)
    return _(_OUTLINES[effect][not names], table=names)


def _targets(node: exp.Expr) -> list[exp.Table]:
    """Return the tables that a change acts on, or none if that is not plain."""
    if isinstance(node, exp.TruncateTable):
        return node.expressions
    if isinstance(node, exp.Drop):
        return list(node.find_all(exp.Table))
    table = node.this.this if isinstance(node.this, exp.Schema) else node.this
    is_plain = isinstance(table, exp.Table) and not table.args.get("joins")
    return [table] if is_plain and _is_named(table, set()) else []


def _is_named(table: exp.Table, aliases: set[str]) -> bool:
    """Return whether this is a table's own name. The parser takes some keywords for one."""
    return table.name not in aliases and table.name.lower() not in ("ignore", "low_priority", "top")


def _names(tables: list[exp.Table]) -> str:
    names = (".".join(part.name for part in table.parts) for table in tables)
    return listed(map(quoted, dict.fromkeys(filter(None, names))))


def every_row(statement: exp.Expr) -> Iterator[tuple[str, bool]]:
    """Yield a warning for each part that may spare no row, and whether it surely spares none."""
    for node in () if _only_describes(statement) else statement.walk():
        tables, condition = _targets(node), None
        if isinstance(node, exp.Update | exp.Delete) and not isinstance(node.parent, exp.When):
            limit, condition = node.args.get("limit"), _row_filter(node)
            tables = tables or list(node.find_all(exp.Table))[:1]
            names = {text.lower() for each in tables for text in (each.name, each.alias) if text}
            if limit and limit.expression and limit.expression.name == "1":
                continue
            if condition and not _may_match_all(condition, names):
                continue
            condition = condition or limit
        elif isinstance(node, exp.Drop):
            if node.text("kind").upper() not in (*_STORES, "COLUMN"):
                continue
            tables = tables or _targets(statement)
        elif not (isinstance(node, exp.TruncateTable) or _replaces(node)):
            continue
        if tables:
            yield _("This may affect every row of {table}.", table=_names(tables)), not condition


def _row_filter(statement: exp.Expr) -> exp.Expr | None:
    """Return a change's WHERE, together with the conditions of its inner joins."""
    parts = [where.this] if (where := statement.args.get("where")) else []
    for join in statement.find_all(exp.Join):
        own = join.find_ancestor(exp.Select, exp.Update, exp.Delete) is statement
        if own and not join.side and join.args.get("on"):
            parts.append(join.args["on"])
    return exp.and_(*parts) if len(parts) > 1 else next(iter(parts), None)


def _may_match_all(node: exp.Expr, tables: set[str]) -> bool:
    """Return whether a condition plainly fails to tell the rows of these tables apart."""
    while isinstance(node, exp.Paren):
        node = node.this
    if isinstance(node, exp.And):
        return all(_may_match_all(part, tables) for part in node.flatten())
    if isinstance(node, exp.Or):
        parts = list(node.flatten())
        return any(_may_match_all(part, tables) or _opposite(part) in parts for part in parts)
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
    for kind, opposite in ((exp.EQ, exp.NEQ), (exp.GT, exp.LTE), (exp.LT, exp.GTE)):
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
