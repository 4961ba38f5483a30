"""Says what parsed SQL statements do. Any kind that is not listed here is unknown."""

from dataclasses import dataclass, field

from sqlglot import exp

from hitl.explain.explanation import Effect, Step, gravest
from hitl.explain.previews.sql.conditions import may_match_every_row, name, row_filter, rows, value
from hitl.explain.previews.steps import listed, quoted
from hitl.i18n import _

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
_SERVER_FUNCTIONS = """
    get_lock lo_export lo_import pg_advisory_lock pg_cancel_backend pg_reload_conf
    pg_terminate_backend set_config system$cancel_all_queries system$cancel_query writefile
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
_CHANGES = (exp.Insert, exp.Update, exp.Delete, exp.Merge)


def not_understood() -> Step:
    """Return the step for SQL whose effect cannot be told."""
    return Step("unknown", _("This SQL could not be understood, so what it does is unknown."))


@dataclass
class Interpretation:
    """The steps and warnings of some statements, as one dialect reads them."""

    steps: list[Step] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)

    @property
    def effect(self) -> Effect:
        """The gravest effect of the steps."""
        return gravest(step.effect for step in self.steps)

    def add(self, statement: exp.Expr) -> None:
        """Describe a statement, together with the changes and functions inside it."""
        if _only_describes(statement):
            self._add_step("reads", _("Looks up how the database or a query is organised."))
            return
        if isinstance(statement, exp.Pragma) and isinstance(statement.this, exp.Anonymous):
            statement = exp.Pragma(this=exp.EQ())  # `PRAGMA a(1)` means `PRAGMA a = 1`
        for node in statement.walk():
            if node is not statement and isinstance(node, _CHANGES):
                if not isinstance(node.parent, exp.When) and not isinstance(statement, exp.Create):
                    self._statement(node)
            else:
                self._side_effect(node)
        if not isinstance(statement, exp.Describe):
            self._statement(statement)
        elif not isinstance(statement.this, _CHANGES):
            self._statement(statement.this)

    def _add_step(self, effect: Effect, text: str) -> None:
        self.steps.append(Step(effect, text))

    def _delete_all(self, text: str) -> None:
        self._add_step("deletes", text)
        self.warnings[text] = "every_row"

    def _side_effect(self, node: exp.Expr) -> None:
        function = (
            node.name.lower() if isinstance(node, exp.Anonymous | exp.AnonymousAggFunc) else ""
        )
        if isinstance(node, exp.Into):
            self._add_step(
                "changes", _("Saves the result as {name}.", name=name(node.this or node))
            )
        elif (
            isinstance(node, exp.NextValueFor)
            or function in ("nextval", "setval")
            or (isinstance(node, exp.Column) and node.table and node.name.lower() == "nextval")
        ):
            self._add_step("changes", _("Moves a counter in the database."))
        elif function in _SERVER_FUNCTIONS.split():
            text = _("Changes the server's state with the function {name}.", name=quoted(function))
            self._add_step("changes", text)
        elif function == "lo_unlink":
            self._add_step("deletes", _("Removes {name} from the database.", name=value(node)))
        elif isinstance(node, exp.Func) and (
            (function and function not in _PURE_FUNCTIONS.split())
            or (isinstance(node.parent, exp.Dot) and node.arg_key == "expression")
        ):
            called = quoted(function or node.key)
            self._add_step(
                "unknown", _("Uses the function {name}, whose effect is unknown.", name=called)
            )
        elif isinstance(node, exp.Identifier) and _may_be_verb(node):
            self.steps.append(not_understood())

    def _statement(self, node: exp.Expr) -> None:
        match node:
            case exp.Select() if node.args.get("from_"):
                what = listed(map(value, node.selects))
                self._add_step("reads", _("Reads {what} from {rows}.", what=what, rows=rows(node)))
            case exp.Select() | exp.Values():
                self._add_step(
                    "reads", _("Works out {what}.", what=listed(map(value, node.expressions)))
                )
            case exp.SetOperation():
                self._statement(node.this)
                self._statement(node.expression)
            case exp.Subquery():
                self._statement(node.this)
            case exp.Show():
                self._add_step("reads", _("Looks up how the database or a query is organised."))
            case exp.Insert():
                self._insert(node)
            case exp.MultitableInserts():
                pass  # `add` has described each insert
            case exp.Update() | exp.Delete():
                self._change_rows(node)
            case exp.Merge():
                table = name(node.this)
                self._add_step("changes", _("Merges other rows into {table}.", table=table))
                if any(w.text("then").upper() == "DELETE" for w in node.find_all(exp.When)):
                    self._add_step("deletes", _("Deletes some rows of {table}.", table=table))
            case exp.TruncateTable():
                tables = listed(map(name, node.expressions))
                self._delete_all(_("Deletes {rows}.", rows=rows(node, tables)))
                self._cascade(node.text("option").upper() == "CASCADE")
            case exp.Drop():
                self._drop(node)
            case exp.Alter():
                self._add_step("changes", _("Changes how {name} is set up.", name=name(node.this)))
                for drop in node.find_all(exp.Drop, exp.DropPartition):
                    self._drop(drop)
            case exp.Create():
                self._create(node)
            case exp.Copy() if node.args.get("kind"):  # COPY FROM
                self._add_step("changes", _("Adds rows to {table}.", table=name(node.this)))
            case _ if _changes_setup(node):
                self._add_step("changes", _("Changes how the database is set up or stored."))
            case exp.Grant() | exp.Revoke():
                self._add_step("changes", _("Changes who may use the data."))
            case exp.Transaction() | exp.Use():
                pass
            case exp.Commit():
                self._add_step("changes", _("Makes the changes so far permanent."))
            case exp.Rollback():
                self._add_step("changes", _("Undoes changes that are not yet permanent."))
            case _:
                self.steps.append(not_understood())

    def _insert(self, node: exp.Insert) -> None:
        table, source = name(node.this), node.expression
        if node.args.get("overwrite"):
            self._delete_all(_("Deletes {rows}.", rows=rows(exp.Delete(), table)))
        if not isinstance(source, exp.Values):
            text = _("Adds rows to {table}.", table=table)
            if isinstance(source, exp.Query):
                self._statement(source)
        elif len(source.expressions) > 1:
            text = _("Adds {number} rows to {table}.", number=len(source.expressions), table=table)
        else:
            cells, columns = source.expressions[0].expressions, node.this.expressions
            values = (
                map(_setting, columns, cells) if len(columns) == len(cells) else map(value, cells)
            )
            text = _("Adds a row to {table}, with {values}.", table=table, values=listed(values))
        self._add_step("changes", text)
        conflict = node.args.get("conflict")
        if node.text("alternative").upper() == "REPLACE" or (conflict and conflict.expressions):
            self._add_step("changes", _("Overwrites any row that already has the same key."))

    def _change_rows(self, node: exp.Update | exp.Delete) -> None:
        targets = node.args.get("tables") or [node.this]
        aliased = {table.alias: table for table in node.find_all(exp.Table) if table.alias}
        targets = [aliased.get(target.name, target) for target in targets]
        table = listed(map(name, targets))
        if isinstance(node, exp.Delete):
            self._add_step("deletes", _("Deletes {rows}.", rows=rows(node, table)))
            warning = _("Deletes {rows}.", rows=rows(exp.Delete(), table))
        else:
            values = listed(
                _setting(each.this, each.expression) if isinstance(each, exp.EQ) else value(each)
                for each in node.expressions
            )
            self._add_step(
                "changes", _("Changes {rows}: {values}.", rows=rows(node, table), values=values)
            )
            warning = _("Changes every row of {table}.", table=table)
        names = {text.lower() for target in targets for text in (target.name, target.alias) if text}
        found, limit = row_filter(node), node.args.get("limit")
        if limit and limit.expression and limit.expression.name == "1":
            return
        if found is None and not limit:
            self.warnings[warning] = "every_row"
        elif found is None or may_match_every_row(found, names):
            self.warnings[_("This may affect every row of {table}.", table=table)] = "every_row"

    def _drop(self, node: exp.Expr) -> None:
        names = listed(map(name, node.args.get("tables") or node.expressions or [node.this]))
        kind = node.text("kind").upper()
        if kind in ("TABLE", "DATABASE", "SCHEMA"):
            self._delete_all(_("Deletes {name} altogether, with every row in it.", name=names))
        elif kind == "COLUMN":
            self._delete_all(_("Deletes the column {name} from every row.", name=names))
        else:
            self._add_step("deletes", _("Removes {name} from the database.", name=names))
        self._cascade(bool(node.args.get("cascade")))

    def _cascade(self, cascades: bool) -> None:
        if cascades:
            self._add_step("deletes", _("Also deletes whatever depends on it."))

    def _create(self, node: exp.Create) -> None:
        created, kind = name(node.this), node.text("kind").upper()
        if node.args.get("replace") and kind in ("TABLE", "DATABASE", "SCHEMA"):
            self._delete_all(_("Deletes {name} altogether, with every row in it.", name=created))
        self._add_step("changes", _("Creates {name} in the database.", name=created))
        if kind == "TABLE":
            for change in node.find_all(*_CHANGES):
                self._statement(change)
        elif kind not in ("VIEW", "INDEX", "DATABASE", "SCHEMA", "SEQUENCE"):
            self.steps.append(not_understood())


def _setting(column: exp.Expr, cell: exp.Expr) -> str:
    return _("{column} set to {value}", column=value(column), value=value(cell))


def _may_be_verb(node: exp.Identifier) -> bool:
    is_alias = node.arg_key == "alias" or isinstance(node.parent, exp.TableAlias)
    word = node.sql().lower()
    return word in _VERBS.split() or (is_alias and word in _LONE_VERBS.split())


def _changes_setup(node: exp.Expr) -> bool:
    if isinstance(node, exp.Command):
        return node.name.upper() in _UPKEEP.split()
    if isinstance(node, exp.Pragma):
        return isinstance(node.this, exp.EQ)
    if isinstance(node, exp.Set):
        return any(item.text("kind").upper() in ("GLOBAL", "PERSIST") for item in node.expressions)
    return isinstance(node, exp.Comment | exp.Analyze | exp.Refresh)


def _only_describes(node: exp.Expr) -> bool:
    """Return whether this is an EXPLAIN that does not run its statement, or a PRAGMA that reads."""
    if not isinstance(node, exp.Pragma):
        return isinstance(node, exp.Describe) and "ANALY" not in node.text("style").upper()
    subject = node.this.this if isinstance(node.this, exp.EQ) else node.this
    return str(subject.name).lower() in _READING_PRAGMAS.split()
