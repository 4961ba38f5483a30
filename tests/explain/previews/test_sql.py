"""SQL in plain words. Only the generated statements are run, on a table in memory."""

import random
import sqlite3
from contextlib import closing

import pytest

from hitl.explain.previews import previews

EFFECTS = {
    "reads": [
        "SELECT commit FROM builds",
        "SELECT * FROM orders",
        "SELECT `Total sum` FROM `Open orders` WHERE `No.` = '7';",
        "SELECT TOP 3 [Full name] FROM people",
        "SELECT 'DELETE FROM orders; DROP TABLE x' AS joke",
        "SELECT a FROM t -- ; DELETE FROM t",
        "SELECT a /* DROP TABLE t */ FROM t;",
        'SELECT "delete", updated FROM t',
        "SELECT `Pick #` FROM t WHERE a = 'it\\'s'",
        "WITH a AS (SELECT 1 AS n) SELECT n FROM a UNION SELECT 2",
        "SELECT now(), strftime('%Y', d), lower(a), count(*) FROM t GROUP BY 1",
        "SELECT a FROM t WHERE b NOT IN (SELECT b FROM u) AND c NOT LIKE 'x%'",
        "EXPLAIN DELETE FROM t",
        "SHOW TABLES",
        "DESCRIBE orders",
        "PRAGMA table_info(orders)",
    ],
    "changes": [
        "GRANT admin TO bob",
        "RENAME TABLE t TO u",
        "SELECT * INTO copy FROM t",
        "WITH u AS (UPDATE t SET a = 1 WHERE b = 2 RETURNING *) SELECT * FROM u",
        "REPLACE INTO t (a) VALUES (1)",
        "INSERT INTO t SET a = 1",
        "INSERT INTO t DEFAULT VALUES",
        "INSERT INTO t SELECT * FROM u",
        "INSERT INTO t VALUES (1) ON DUPLICATE KEY UPDATE a = 2",
        "ALTER TABLE t ADD COLUMN a int",
        "CREATE TABLE t (a int)",
        "CREATE INDEX i ON t (a)",
        "GRANT SELECT ON t TO kim",
        "BEGIN; UPDATE t SET a = 1 WHERE b = 2; COMMIT;",
    ],
    "deletes": [
        "WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d",
        "SELECT 1; DELETE FROM t WHERE a = 1",
        "SELECT 'a\\'; DELETE FROM t; --'",
        "SELECT 'a\\''; DELETE FROM t; -- '",
        "SELECT 1 /* /* */ ; DELETE FROM t; -- */",
        "SELECT 1--1; DELETE FROM t",
        "EXPLAIN ANALYZE DELETE FROM t",
        "MERGE INTO t USING u ON t.a = u.a WHEN MATCHED THEN DELETE",
        "ALTER TABLE t DROP COLUMN a",
        "CREATE OR REPLACE TABLE t AS SELECT 1",
        "INSERT OVERWRITE TABLE t SELECT 1",
        "DROP VIEW v",
    ],
    "unknown": [
        "PRAGMA writable_schema(1)",
        "SELECT * FROM t\nRECONFIGURE",
        "SELECT 1\nCOMMIT",
        "SELECT a FROM t WHERE pg_terminate_backend(a)",
        "SELECT a FROM t INTO OUTFILE '/tmp/a'",
        "LOAD DATA INFILE 'a.csv' INTO TABLE t",
        "USE shop\nGO\nUPDATE t SET a = 1 WHERE b = 2\nGO",
        "SET GLOBAL read_only = 1",
        "COPY t FROM '/tmp/a.csv'",
        "SELECT nextval('numbers')",
        "SELECT * FROM dblink_exec('DELETE FROM t')",
        "SELECT 1 DELETE FROM t",
        "SELECT 'a\\'; DELETE FROM t; nonsense here '",
        "DO $$ BEGIN DELETE FROM t; END $$",
        "UPDATE t SET a = 1\nGO\nDROP TABLE u",
        "SELECT lo_unlink(7)",
        "SELECT 1 /*! ; DELETE FROM t */",
        "EXPLAIN (ANALYZE, BUFFERS) DELETE FROM t",
        "SELECT describe_it('DELETE FROM t')",
        "SELECT a INTO OUTFILE 'a' FROM t WHERE purge(a)",
        "SELECT 1\nGO\nSELECT 2",
        "COMMIT\nGO\nEXEC wipe",
        "SELECT purge_orders()",
        "SELECT mine.lower(a) FROM t",
        "SELECT 1 /*!50000 , purge() */",
        "CALL clean_up()",
        "COPY t TO '/tmp/a'",
        "SELEKT everything",
        "-- nothing",
        "SELECT " + "(" * 3000,
    ],
}


def shown(sql):
    [preview] = previews("run_sql", {"query": sql})
    return preview


@pytest.mark.parametrize("effect", EFFECTS)
def test_effect_is_named(effect):
    assert {sql: shown(sql).effect for sql in EFFECTS[effect]} == dict.fromkeys(
        EFFECTS[effect], effect
    )


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM t",
        "UPDATE t SET a = (SELECT b FROM u WHERE c = 1)",
        "DELETE FROM t -- WHERE a = 1",
        "DELETE FROM t /* WHERE a = 1 */",
        "DELETE FROM t # WHERE a = 1",
        "DELETE FROM t WHERE 1 = 1",
        "DELETE FROM t WHERE 1",
        "DELETE FROM t WHERE NOT FALSE",
        "DELETE FROM t WHERE a = 1 OR 'x' = 'x'",
        "DELETE FROM t WHERE a = 1 || 1 = 1",
        "DELETE FROM t WHERE a = a",
        "DELETE FROM t WHERE a LIKE '%'",
        "DELETE FROM t WHERE a IS NULL OR a IS NOT NULL",
        "DELETE FROM t WHERE a = 1 OR a <> 1",
        "DELETE FROM t WHERE id > 0",
        "DELETE FROM t WHERE id IS NOT NULL",
        "DELETE FROM t WHERE a IN (SELECT a FROM t)",
        "DELETE FROM t WHERE EXISTS (SELECT 1 FROM u)",
        "DELETE t FROM t LEFT JOIN u ON t.a = u.a",
        "DELETE FROM t USING u WHERE u.a = 1",
        "WITH d AS (DELETE FROM t RETURNING a) SELECT a FROM d WHERE a = 1",
        "TRUNCATE t",
        "DROP TABLE t",
    ],
)
def test_every_row_is_a_warning(sql):
    [warning] = shown(sql).warnings
    assert (warning.code, warning.path) == ("every_row", ("query",))
    assert "“t”" in warning.text


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM t",
        "DELETE FROM t WHERE 1 = 1 AND a = 2",
        "DELETE FROM t WHERE 1 = 0",
        "DELETE FROM t WHERE a = ?",
        """UPDATE t SET a = '#1' WHERE "b" <> 'x'""",
        "DELETE FROM t WHERE a IN (SELECT a FROM u)",
        "DELETE FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.a = t.a)",
        "DELETE t FROM t JOIN u ON t.a = u.a",
        "UPDATE t JOIN u ON t.a = u.a SET b = 1 WHERE u.c = 2",
        "DELETE FROM t ORDER BY a LIMIT 1",
    ],
)
def test_ordinary_statement_has_no_warning(sql):
    assert shown(sql).effect != "unknown"
    assert shown(sql).warnings == ()


@pytest.mark.parametrize(
    ("sql", "summary"),
    [
        (
            "DELETE FROM t WHERE at < '2029-01-01'",
            "Deletes the rows of “t” where “at” is before “2029-01-01”.",
        ),
        ("DELETE FROM customers", "Deletes every row of “customers”."),
        (
            "UPDATE pay SET sum = sum * 2 WHERE team = 'A' AND (age > 60 OR boss IS NOT NULL)",
            "Changes the rows of “pay” where “team” is “A” and (“age” is above 60 or “boss” is not"
            " empty): “sum” set to the row's “sum” × 2.",
        ),
        (
            "SELECT count(*) FROM t WHERE a NOT IN (1, 2) AND b NOT LIKE 'x%' LIMIT 5",
            "Reads the number of rows from the rows of “t” where “a” is not among 1 and 2 and “b”"
            " does not fit “x%” (at most 5 results).",
        ),
        ("INSERT INTO t (a) VALUES ('x')", "Adds a row to “t”, with “a” set to “x”."),
        (
            "DELETE FROM t WHERE a IN (SELECT max(a) FROM t GROUP BY b)",
            "Can delete from “t”. The rest cannot be put into words: “WHERE a IN (SELECT max(a)"
            " FROM t GROUP BY b)”",
        ),
    ],
)
def test_summary_is_in_plain_words(sql, summary):
    assert shown(sql).summary == summary


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE TOP (10) FROM t",
        "COPY t FROM PROGRAM 'cat a'",
        "UPDATE IGNORE t SET a = 1 WHERE b = 2",
        "DELETE FROM t USING u WHERE u.a = t.a",
        "TRUNCATE t CASCADE",
        "SELECT a FROM t FOR UPDATE",
        "SELECT max(a), b FROM t",
        "UPDATE t SET a = DEFAULT WHERE b = 1",
        "DELETE FROM t WHERE a < sysdate - 30",
        "DELETE FROM t WHERE NOT (NOT (a = 1 OR b = 2)) AND c = 3",
        "DELETE FROM t WHERE a = 'x” and “b” is “y'",
        "DELETE FROM t WHERE a = 'x\\' AND b = 1 -- '",
        f"DELETE FROM t WHERE a IN {tuple(range(500))}",
    ],
)
def test_part_without_words_is_shown_as_it_is(sql):
    preview = shown(sql)
    assert not preview.complete
    assert "cannot be put into words" in preview.summary or preview.effect == "unknown"


TESTS = """
    a = 1|a = 2|a = '1'|a = b|a = 'b'|a = "b"|a = -1|a <> 1|a > 1|a >= 1|a < 1|a <= 1|1 < a|a = NULL
    |a IS NULL|a IS NOT NULL|a IS TRUE|a IS 1|NOT a = 1|NOT (a = 1 OR b = 1)|a IN (1, 2)|a IN (1)
    |a NOT IN (1, 2)|a NOT IN (1, NULL)|a BETWEEN 1 AND 2|a NOT BETWEEN 1 AND 2|a = b + 1|a = b - 1
    |a = b * 2|a = b / 2|a = 2 - (b - 1)|a = 2 - b - 1|c LIKE 'x%'|c NOT LIKE 'x%'|c GLOB 'x%'
    |c LIKE 'x%' ESCAPE 'x'|c = 'x'|c = 'x' COLLATE NOCASE|lower(c) = 'x'|(a = 1 OR b = 2)
    |a IN (SELECT max(a) FROM t)|a IN (SELECT max(a) FROM t GROUP BY b)
"""
WHERE = [
    ["", *(f"WHERE {test.strip()}" for test in TESTS.split("|"))],
    ["", "", "AND b = 1", "OR b = 1", "AND b = 1 OR c = 'x'", "AND (b = 1 OR c = 'x')"],
]
WITH = [*[""] * 5, "WITH t AS (SELECT 1 AS a, 1 AS b, 'x' AS c)"]
CLAUSES = [
    [
        WITH,
        ["SELECT", "SELECT", "SELECT", "SELECT DISTINCT"],
        ["a", "b", "*", "'a'", "a, b", "count(*)", "count(a)", "count(DISTINCT a)", "max(a)"],
        ["FROM t", "FROM t", "FROM t", "FROM u", "FROM t JOIN v ON a = d", "FROM t, v"],
        *WHERE,
        [*[""] * 6, "GROUP BY b", "GROUP BY b HAVING count(*) > 4"],
        ["", "", "ORDER BY a", "ORDER BY a DESC", "ORDER BY b", "ORDER BY a NULLS LAST"],
        ["", "", "LIMIT 1", "LIMIT 2", "LIMIT 2 OFFSET 1", "LIMIT 1, 2"],
    ],
    [WITH, ["DELETE FROM"], ["t", "u"], *WHERE, ["", "", "", "RETURNING a"]],
    [
        ["UPDATE", "UPDATE", "UPDATE", "UPDATE OR IGNORE"],
        ["t", "u"],
        ["SET a = 1", "SET a = b", "SET a = 'b'", "SET a = NULL", "SET a = a + 1", "SET b = 1"],
        ["", "", "", ", c = ''", "FROM v"],
        *WHERE,
    ],
    [
        ["INSERT INTO", "INSERT INTO", "INSERT OR IGNORE INTO", "REPLACE INTO"],
        ["v (d, e)", "v (e, d)"],
        ["VALUES (1, 5)", "VALUES (7, 5)", "VALUES (7, '5')", "VALUES (7, 5), (8, 5)"],
        ["", "", "ON CONFLICT DO NOTHING", "ON CONFLICT (d) DO UPDATE SET e = 9"],
    ],
]


def behaviour(sql):
    """Return what the statement gives and leaves behind, or None if SQLite cannot read it."""
    rows = [(a, b, c) for a in (2, None, 0, 1) for b in (1, 0, 2) for c in ("x", "X", "xy")]
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript("CREATE TABLE v (d UNIQUE, e); INSERT INTO v VALUES (1, 1), (2, 2)")
        for table, content in (("t", rows), ("u", rows[::2])):
            db.execute(f"CREATE TABLE {table} (a, b, c)")
            db.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", content)
        try:
            result = db.execute(sql).fetchall()
        except sqlite3.IntegrityError:
            result = "refused"
        except sqlite3.OperationalError:
            return None
        return result, [db.execute(f"SELECT * FROM {table}").fetchall() for table in "tuv"]


def test_a_clause_that_changes_the_behaviour_changes_the_words_or_leaves_them_incomplete():
    pick, compared = random.Random(1), 0
    for _ in range(600):
        clauses = pick.choice(CLAUSES)
        parts, place = list(map(pick.choice, clauses)), pick.randrange(len(clauses))
        first = " ".join(parts)
        parts[place] = pick.choice(
            [each for each in clauses[place] if each != parts[place]] or [""]
        )
        second = " ".join(parts)
        before, after = behaviour(first), behaviour(second)
        if before and after and before != after:
            one, other = shown(first), shown(second)
            if one.complete and other.complete:
                compared += 1
                assert one.steps != other.steps, (first, second)
    assert compared > 30


@pytest.mark.parametrize(
    ("sql", "start"),
    [
        ("DELETE TOP (10) FROM t", "Can delete from “t”."),
        ("WITH c AS (SELECT * FROM t) DELETE FROM c", "Can delete from “t”."),
        ("ALTER TABLE t DROP COLUMN a", "Can delete from “t”."),
        ("UPDATE x SET a = 1 FROM t x WHERE x.b = 2", "Can change “t”."),
        ("DELETE u FROM t JOIN u ON t.a = u.a", "Can delete from the database."),
        ("TRUNCATE t CASCADE", "Can delete from the database."),
        ("UPDATE IGNORE t SET a = 1", "Can change the database."),
    ],
)
def test_statement_without_words_names_a_table_only_if_it_is_the_one(sql, start):
    assert shown(sql).summary.startswith(start)
