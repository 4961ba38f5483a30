"""SQL in plain words. The statements here are only parsed."""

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
        "SELECT `Prize $` FROM t WHERE a = 'b; c'; -- and\nSELECT 2",
        "WITH a AS (SELECT 1 AS n) SELECT n FROM a UNION SELECT 2",
        "SELECT now(), strftime('%Y', d), lower(a), count(*) FROM t GROUP BY 1",
        "SELECT a FROM t WHERE b NOT IN (SELECT b FROM u) AND c NOT LIKE 'x%'",
        "EXPLAIN DELETE FROM t",
        "EXPLAIN QUERY PLAN SELECT 1",
        "SHOW TABLES",
        "DESCRIBE orders",
        "PRAGMA table_info(orders)",
    ],
    "changes": [
        "PRAGMA writable_schema(1)",
        "GRANT admin TO bob",
        "SELECT * FROM t\nRECONFIGURE",
        "SELECT 1\nCOMMIT",
        "SELECT a FROM t WHERE pg_terminate_backend(a)",
        "SELECT a FROM t INTO OUTFILE '/tmp/a'",
        "LOAD DATA INFILE 'a.csv' INTO TABLE t",
        "USE shop\nGO\nUPDATE t SET a = 1 WHERE b = 2\nGO",
        "SET GLOBAL read_only = 1",
        "COPY t FROM '/tmp/a.csv'",
        "RENAME TABLE t TO u",
        "SELECT * INTO copy FROM t",
        "SELECT nextval('numbers')",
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
        "SELECT * FROM dblink_exec('DELETE FROM t')",
        "SELECT 1 DELETE FROM t",
        "SELECT 'a\\'; DELETE FROM t; nonsense here '",
        "DO $$ BEGIN DELETE FROM t; END $$",
        "UPDATE t SET a = 1\nGO\nDROP TABLE u",
        "SELECT lo_unlink(7)",
        "WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d",
        "SELECT 1; DELETE FROM t WHERE a = 1",
        "SELECT 'a\\'; DELETE FROM t; --'",
        "SELECT 'a\\''; DELETE FROM t; -- '",
        "SELECT 1 /*! ; DELETE FROM t */",
        "SELECT 1 /* /* */ ; DELETE FROM t; -- */",
        "SELECT 1--1; DELETE FROM t",
        "EXPLAIN ANALYZE DELETE FROM t",
        "EXPLAIN (ANALYZE, BUFFERS) DELETE FROM t",
        "MERGE INTO t USING u ON t.a = u.a WHEN MATCHED THEN DELETE",
        "ALTER TABLE t DROP COLUMN a",
        "CREATE OR REPLACE TABLE t AS SELECT 1",
        "INSERT OVERWRITE TABLE t SELECT 1",
        "DROP VIEW v",
    ],
    "unknown": [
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
            " empty): “sum” set to “sum” × 2.",
        ),
        (
            "SELECT count(*) FROM t WHERE a NOT IN (1, 2) AND b NOT LIKE 'x%' LIMIT 5",
            "Reads the number of rows from the rows of “t” where “a” is not among 1 and 2 and “b”"
            " does not fit “x%” (at most 5).",
        ),
        ("INSERT INTO t (a) VALUES ('x')", "Adds a row to “t”, with “a” set to “x”."),
        (
            "SELECT 1; DELETE FROM t WHERE a < 3",
            "Works out 1. Deletes the rows of “t” where “a” is below 3.",
        ),
    ],
)
def test_summary_is_in_plain_words(sql, summary):
    assert shown(sql).summary == summary
