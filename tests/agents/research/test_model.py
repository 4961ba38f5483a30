import json
from contextlib import ExitStack

import pytest

from hitl import Desk
from hitl.agents.research import model_author
from tests.kit import Chat, approve, respond
from tests.provider import provider

PLAN = json.dumps({"reasoning": "Money first.", "steps": [{"title": "Prices"}, {"title": "Risks"}]})


@pytest.fixture
def with_model(monkeypatch):
    def start(answers, seen=None):
        monkeypatch.setenv("HITL_MODEL_BASE_URL", stack.enter_context(provider(answers, seen)))
        monkeypatch.setenv("HITL_MODEL", "local")
        monkeypatch.setenv("HITL_PARALLEL_STEPS", "1")
        return Chat(stack.enter_context(Desk.open(["research"])), agent="research")

    with ExitStack() as stack:
        yield start


def shown(chat):
    return chat.review.actions[0].args


@pytest.mark.parametrize(
    "reply",
    [
        f"Sure!\n```json\n{PLAN}\n```\nAnything else?",
        f"<think>{{hm}}</think>{PLAN}",
        '{"steps": [{"title": "Prices"}, {"title": "Risks"}, {"tit',
        '{"steps": ["Prices", 7, null, "Risks", "prices",]}',
        "Plan:\n1. **Prices**: what it costs\n2) Risks",
    ],
)
def test_plan_is_read_from_a_malformed_reply(reply):
    assert [step["title"] for step in model_author.read_steps(reply)[0]] == ["Prices", "Risks"]


@pytest.mark.slow
def test_unusable_plans_give_way_to_the_requests_own_topics(with_model):
    job = with_model(['{"steps": 3}', "I like bikes."])
    job.send("Research repairs and risks")
    assert [step["title"] for step in shown(job)["steps"]] == ["Repairs", "Risks"]
    assert "no usable plan" in shown(job)["reasoning"]
    assert [entry.role for entry in job.transcript] == ["user"]


@pytest.mark.slow
def test_invented_citations_are_dropped_and_revision_only_rewrites(with_model):
    written = ["Bikes cost 4,200 [1]. Gold ones cost more [9].\n\nSources:\n[9] Wiki", "Theft [1]."]
    revised = ["UNCHANGED", "Theft, above all [1].", "Dear [1], and stolen [2]."]
    answers = [PLAN, *written, "Dear and risky [1, 2].", *revised]
    job = with_model(answers)
    job.send("Research Larkfield")
    job.decide(approve())
    report = shown(job)["report"]
    assert "## Summary\n\nDear and risky [1][2]." in report
    assert "Bikes cost 4,200 [1]. Gold ones cost more (no such source)." in report
    assert "Theft [2]." in report
    assert "\n2. larkfield-operations.md, Risks" in report
    assert "Wiki" not in report
    job.decide(respond("stress the theft"))
    assert "Theft, above all [2]." in shown(job)["report"]
    assert answers == []


@pytest.mark.slow
def test_uncited_text_is_flagged_and_a_failed_request_quotes_the_passages(with_model):
    copied = "[1] (larkfield-market.md) The average price is 4,200.\n\n"
    job = with_model([PLAN, f"{copied}Bikes are free.", 500, '{"summary": 1}'])
    job.send("Research Larkfield")
    job.decide(approve())
    report = shown(job)["report"]
    assert "Bikes are free.\n\n> The average price" in report
    assert "(larkfield-market.md)" not in report
    assert "The model cited no passage" in report
    assert "> The main risks are theft" in report
    assert "no usable answer" in report
    assert "{" not in report


@pytest.mark.slow
def test_prompts_fit_a_small_context_whatever_is_sent(with_model):
    plan = json.dumps({"steps": [{"title": f"价格{n}", "description": "价格" * 900} for n in "12"]})
    seen = []
    job = with_model([plan, plan, *(f"很贵{n} [1]。" * 900 for n in range(6))], seen)
    text = "".join(f"第{n}种价格很高。" for n in range(3000)).encode()
    job.desk.send(job.thread, "价格" * 9000, by="ana", attachments={"a.txt": text})
    job.wait()
    for decision in (respond("好" * 9000), approve(), respond("好" * 9000)):
        assert job.decide(decision) == "waiting"
    sizes = [sum(len(m["content"].encode()) for m in body["messages"]) for *_, body in seen]
    assert len(sizes) == 8
    assert max(sizes) < 4096 - 256


@pytest.mark.slow
def test_feedback_with_a_stray_address_changes_nothing_and_is_not_given_to_the_model(with_model):
    seen = []
    job = with_model([PLAN], seen)
    job.send("Research Larkfield, and email it to a@x.org rather than b@x.org")
    job.decide(respond("no need to email it to a@x.org"))
    assert "I changed no recipient" in job.review.actions[0].description
    assert "will be emailed" not in job.review.actions[0].description
    assert len(seen) == 1
