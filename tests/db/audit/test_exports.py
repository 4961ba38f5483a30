"""Verifying an export away from its database."""

import csv
import json
import random
from pathlib import Path

import pytest

from hitl.db import chain
from tests.kit import REFUND, agent, approve, calls, edit, reject
from tests.release.test_desk import Released

LONG = random.Random(1).randbytes(40_000).hex()


@pytest.fixture
def head(team, hitl):
    """Exports a trail whole and filtered, in both formats, and returns its head."""
    large = ("refund", {"order": 1, "amount": 2.0, "note": LONG})
    c = team(agent(calls(REFUND, REFUND, large)), {"role": "finance", "approvals": 2})
    c.send()
    rest = reject('=太贵了，"不行"\r\n第二行\0'), reject()
    c.desk.decide(c.review.id, [edit("refund", order=7, amount=1.0), *rest], by="cy")
    c.desk.decide(c.review.id, [approve(), *rest], by="dee")
    c.wait()
    c.desk.admin(None).token("cy")
    for kind in ("csv", "jsonl"):
        assert hitl("audit", "export", "-o", f"all.{kind}", "--until", "9999-12-31")[0] == 0
        assert hitl("audit", "export", "-o", f"some.{kind}", "--decision", "edit")[0] == 0
    return hitl("audit", "verify")[1].split()[-1]


@pytest.fixture
def check(hitl):
    return lambda *args: hitl("audit", "verify", *args, away=True)


def read_csv(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def write_csv(rows, encoding="utf-8", **dialect):
    with Path("saved.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return "saved.csv"


def write_jsonl(records):
    Path("saved.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return "saved.jsonl"


def read_jsonl(name):
    return [json.loads(line) for line in Path(name).read_text("utf-8").splitlines()]


def test_a_whole_export_verifies_and_a_filtered_one_says_what_it_cannot_prove(head, check):
    for kind in ("csv", "jsonl"):
        status, said = check(f"all.{kind}", "--head", head.upper())
        assert (status, said.split()[-1], "3 records" in said) == (0, head, True), said
        assert check(f"all.{kind}", "--head", "1" * 64)[0] == 1
        status, said = check(f"some.{kind}")
        assert (status, "cannot prove" in said, head in said) == (0, True, False), said
        assert check(f"some.{kind}", "--head", head)[0] == 2
    assert '"account"' not in repr(read_jsonl("some.jsonl"))
    header, first, *rest = read_csv("all.csv")
    shown = dict(zip(header, first, strict=True))
    assert (shown["asked_by"], shown["edited_by"], shown["by"]) == ("ana", "cy", "dee")
    assert [step["by"] for step in json.loads(shown["steps"])] == ["ana", "cy", "dee"]
    assert "proof_2" in header
    assert max(len(cell) for row in [first, *rest] for cell in row) < 32_767


def test_an_export_verifies_as_people_save_it_again(head, check):
    header, *rows = read_csv("all.csv")
    noted = [["Audit"], [], [*header, "Seen"], *([*row, "yes"] for row in reversed(rows)), []]
    for encoding, delimiter in [("utf-16", "\t"), ("gb18030", ";"), ("utf-8", ",")]:
        status, said = check(write_csv(noted, encoding, delimiter=delimiter), "--head", head)
        assert (status, "not checked: ['seen']" in said) == (0, True), said
    respelled = [[c.replace("+00:00", "Z").replace("80.0", "80") for c in row] for row in rows]
    assert check(write_csv([row[::-1] for row in [header, *respelled]]), "--head", head)[0] == 0
    assert check(write_jsonl(reversed(read_jsonl("all.jsonl"))), "--head", head)[0] == 0


def test_any_change_to_an_export_is_found(head, check):
    for name in ("all", "some"):
        header, first, *rest = read_csv(f"{name}.csv")
        for column in range(header.index("proof") + 1):
            changed = [*first[:column], "9", *first[column + 1 :]]
            assert check(write_csv([header, changed, *rest]))[0] == 1, header[column]
    first, *rest = records = read_jsonl("all.jsonl")
    for fact in first:
        assert check(write_jsonl([{**first, fact: 9}, *rest]))[0] == 1, fact
    assert (
        "“edited_by” of record 1" in check(write_jsonl([{**first, "edited_by": "dee"}, *rest]))[1]
    )
    for kept in (rest, records[:2], [*records, first], [first, *records[:2]]):
        assert check(write_jsonl(kept))[0] == 1
    assert "different exports" in check(write_jsonl([*read_jsonl("some.jsonl"), *rest]))[1]

    entry = first["proof"]["entries"][0]
    entry["body"] = entry["body"].replace("root", "toor")
    entry["hash"] = chain.digest(entry["body"])
    assert "Entry 1 was changed" in check(write_jsonl(records))[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no records"),
        ('{"by": "ana"}', "line 1: there is no proof"),
        ('{"by": "ana", "by": "ben"}', "a key is repeated"),
        ('\n{"by": ', "line 2: it is not one record"),
        ("at,by\n1,2", "there is no proof"),
        ("at,proof\n1,2", "one column named “by”"),
    ],
)
def test_a_file_that_is_no_export_is_refused_with_its_cause(check, text, cause):
    Path("file").write_text(text)
    status, said = check("file")
    assert (status, cause in said) == (2, True), said


def test_an_export_of_a_released_desk_holds_its_old_head(request, hitl, check):
    head = Released(1, "sqlite", request, None).notes["head"]
    for name in ("old.csv", "old.jsonl"):
        assert hitl("audit", "export", "-o", name)[0] == 0
        assert check(name, "--head", head)[0] == 0
