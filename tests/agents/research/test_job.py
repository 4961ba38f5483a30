import email
import email.policy
from pathlib import Path

import pytest

from hitl import Desk, InvalidDecision, NotAllowed, i18n
from hitl.agents.research import delivery, demo_author
from hitl.agents.research.agent import EXAMPLES
from hitl.agents.research.writing import FORMATS
from hitl.domain import filenames
from hitl.errors import SetupError
from hitl.settings import Settings
from tests.agents.research.test_reading import pdf
from tests.kit import Chat, approve, edit, reject, respond

MARKET = "Research the Larkfield market: prices, customers and battery safety"


@pytest.fixture
def desk():
    with Desk.open(["research"]) as desk:
        yield desk


@pytest.fixture
def job(desk):
    return Chat(desk, agent="research")


def shown(chat):
    return chat.review.actions[0].args


def headings(chat):
    return [line[3:] for line in shown(chat)["report"].splitlines() if line.startswith("## ")]


def delivered(suffix=".md"):
    return [path.read_bytes() for path in Path(".hitl/files").glob(f"*/*{suffix}")]


def researched(chat, request, **attachments):
    chat.desk.send(chat.thread, request, by="ana", attachments=attachments)
    chat.wait()
    chat.decide(approve())
    return shown(chat)["report"]


@pytest.mark.parametrize(("page", "words"), [("zh_Hans", "研究"), ("en", "what to research")])
@pytest.mark.parametrize("content", ["Prices rose.", "价格上涨了。"])
def test_a_file_alone_is_answered_in_the_language_of_the_page(job, page, words, content):
    with i18n.using(page):
        job.desk.send(job.thread, "", by="ana", attachments={"a.md": content.encode()})
    assert (job.wait(), words in job.last) == ("idle", True)


def test_a_bare_list_is_its_own_title(job):
    researched(job, "研究一下：价格")
    assert shown(job)["title"] == "价格"


def test_report_follows_the_edited_steps_and_no_others(job):
    job.send(MARKET)
    steps = [{"title": "Winter demand"}, {"title": "Penguins"}, {"title": "Prices"}]
    job.decide(edit("plan", **{**shown(job), "steps": steps}))
    assert headings(job) == ["Winter demand", "Penguins", "Prices", "About the sources", "Sources"]
    report = shown(job)["report"]
    assert "## Penguins\n\nThis step found nothing." in report
    assert "from 60 km to 42 km. [1]" in report
    assert "\n1. larkfield-operations.md, Winter demand: “Winter demand for" in report
    assert "extractive report" in report
    assert "fictional sample documents" in report


@pytest.mark.parametrize("example", [*EXAMPLES, "研究青禾市货运自行车：价格和客户"])
def test_every_step_of_an_example_finds_something(job, example):
    report = researched(job, example)
    assert "[2]" in report
    assert "found nothing" not in report
    assert "没有找到" not in report


def test_rejected_plan_reads_nothing_and_rejected_report_delivers_nothing(job):
    job.send(MARKET)
    assert job.decide(reject()) == "idle"
    assert not Path(".hitl/research-index.db").exists()
    researched(job, MARKET)
    assert job.decide(reject()) == "idle"
    assert job.last == "Nothing was delivered."
    assert delivered("") == []


@pytest.mark.parametrize("count", [0, 11])
def test_plan_with_too_few_or_too_many_steps_is_refused(job, count):
    job.send(MARKET)
    with pytest.raises(InvalidDecision):
        job.decide(edit("plan", **{**shown(job), "steps": [{"title": "Prices"}] * count}))


@pytest.mark.parametrize(
    ("feedback", "titles"),
    [
        ("add a competitor analysis", "Prices, Customers, Risks, Competitor analysis"),
        ("Please remove step 2.", "Prices, Risks"),
        ("change step 2 to winter demand", "Prices, Winter demand, Risks"),
        ("move step 3 first", "Risks, Prices, Customers"),
        ("删除第2步", "Prices, Risks"),
        ("增加竞争对手分析", "Prices, Customers, Risks, 竞争对手分析"),
        ('add "health and safety"', "Prices, Customers, Risks, Health and safety"),
        ("删除第二步，增加竞争对手分析", None),
        ("add regulation, thanks", None),
        ("add regulation thanks", None),
        ("add theft in place of risks", None),
        ("增加保险取代风险", None),
        ("add repairs instead of risks", None),
        ("change step 1 to repairs and remove step 2", None),
        ("remove step 0", None),
        ("把第1步改成电池安全", "电池安全, Customers, Risks"),
        ("remove step 7", None),
        ("remove steps 1, 2 and 3", None),
        ("add repairs; and be inspiring", None),
    ],
)
def test_demo_follows_all_of_the_feedback_or_none(feedback, titles):
    plan = demo_author.replan_by_rules(
        demo_author.plan_by_rules("Bikes: prices, customers and risks"), feedback
    )
    assert (plan and ", ".join(step["title"] for step in plan["steps"])) == titles


@pytest.mark.parametrize(
    ("text", "rest", "to"),
    [
        ("Prices, and email it to a@x.org and b@x.org.", "Prices", "a@x.org b@x.org"),
        ("研究价格，并发给a@x.org", "研究价格", "a@x.org"),
        ("Email it to a@x.org", "", "a@x.org"),
    ],
)
def test_one_form_names_recipients(text, rest, to):
    assert delivery.take_recipients(text) == (rest, to.split())


@pytest.mark.parametrize(
    "text",
    [
        "不需要发给 a@x.org",
        "没必要发给a@x.org",
        "发给 a@x.org 而不是 old@x.org",
        "发给 a@x.org，算了",
        "如果老板同意，发给 a@x.org",
        "不用发了",
        "no need to email it to a@x.org",
        "email it to a@x.org rather than old@x.org",
        "to a@x.org rather than b@x.org",
        "send it to a@x.org, not b@x.org",
        "send it to a@x.org instead of old@x.org",
        "Do not, whatever happens, email it to a@x.org",
        "If Kim agrees, email it to a@x.org",
        "Email it to a@x.org. Scratch that.",
        "Find Kim Lee, email a@x.org",
        "What did a@x.org order?",
        "send it to Kim",
        "don't send it to Kim",
        "don't send it to",
    ],
)
def test_no_other_sentence_names_a_recipient(text):
    assert delivery.take_recipients(text) == (text, [])


def test_both_cards_say_that_a_stray_address_added_nobody(job):
    def said():
        return job.review.actions[0].description

    job.send("Research Larkfield: prices, but no need to email it to a@x.org")
    assert [step["title"] for step in shown(job)["steps"]] == ["Prices"]
    assert said().startswith("I changed no recipient")
    job.decide(approve())
    assert said().startswith("I changed no recipient")
    job.decide(respond("email it to b@x.org"))
    before = shown(job)
    assert (before["email_to"], "an email to b@x.org" in said()) == (["b@x.org"], True)
    job.decide(respond("remove section 1, and email it to c@x.org"))
    assert shown(job) == before
    assert "I changed no recipient" in said()


def test_feedback_that_is_not_understood_changes_nothing_and_says_so(job):
    job.send(MARKET)
    for _gate in ("plan", "delivery"):
        before = shown(job)
        job.decide(respond("more sparkle"))
        assert shown(job) == before
        assert "I did not understand" in job.review.actions[0].description
        job.decide(respond("it would be wrong to go and email it to kim@example.com"))
        assert "I changed no recipient" in job.review.actions[0].description
        assert "kim@" not in job.review.actions[0].description
        job.decide(approve())


def test_revised_then_edited_report_is_delivered_as_approved(job):
    researched(job, f"{MARKET}, and email it to kim@example.com")
    assert "an email to kim@example.com" in job.review.actions[0].description
    Path(".hitl/research-index.db").unlink()
    for feedback in ("remove section 1", "make it shorter", "change the title to Bikes"):
        job.decide(respond(feedback))
    assert not Path(".hitl/research-index.db").exists()
    assert shown(job)["title"] == "Bikes"
    assert headings(job)[:2] == ["Customers", "Battery safety"]
    assert "\n1. larkfield-market.md, Customers" in shown(job)["report"]

    text = shown(job)["report"] + "\n\n已核对。"
    job.decide(edit("deliver_report", title="Bikes", report=text, email_to=["lee@example.com"]))
    assert delivered() == [f"# Bikes\n\n{text}".encode()]
    saved = Path(".hitl/files").glob("reports/*")
    assert {filenames.for_download(path.name) for path in saved} == {f"Bikes{s}" for s in FORMATS}
    assert [len(delivered(suffix)) for suffix in FORMATS] == [1, 1, 1, 1]
    [sent] = [email.message_from_bytes(m, policy=email.policy.default) for m in delivered(".eml")]
    assert (sent["To"], sent["Subject"]) == ("lee@example.com", "Bikes")
    assert [part.get_filename() for part in sent.iter_attachments()] == ["Bikes.pdf", "Bikes.docx"]
    assert job.outcomes[-1] == "succeeded"


def test_second_job_starts_clean(job):
    researched(job, f"{MARKET}, and email it to kim@example.com")
    job.decide(approve())
    researched(job, "Research repairs")
    assert headings(job) == ["Repairs", "About the sources", "Sources"]
    assert shown(job)["email_to"] == []
    job.decide(approve())
    assert len(delivered()) == 2


def test_gate_can_be_turned_off_but_never_for_an_email(monkeypatch):
    monkeypatch.setenv("HITL_DELIVERY_GATE", "off")
    with Desk.open(["research"]) as desk:
        job = Chat(desk, agent="research")
        job.send(MARKET)
        assert job.decide(approve()) == "idle"
        assert len(delivered()) == 1
        researched(job, f"{MARKET}, and email it to kim@example.com")
        assert job.review.actions[0].kind == "delivery"
    args = {"title": "T", "report": "R", "email_to": ["kim@example.com"]}
    call = {"name": "deliver_report", "args": args, "id": "1", "type": "tool_call"}
    with pytest.raises(NotAllowed):
        delivery.deliver_report(Settings.load()).invoke(call)
    assert delivered(".eml") == []


@pytest.mark.parametrize(
    ("name", "value"), [("PARALLEL_STEPS", "0"), ("DELIVERY_GATE", "of"), ("SEARCH_URL", "here")]
)
def test_wrong_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"HITL_{name}", value)
    with pytest.raises(SetupError, match=f"HITL_{name} must be"):
        Settings.load()


def test_attachments_are_found_only_in_their_own_conversation(desk, job):
    files = {"a.pdf": FORMATS[".pdf"]("Zoo", "Walrus feed costs 90 euros."), "b.pdf": b"broken"}
    report = researched(job, "Research walrus feed", **files)
    assert "Walrus feed costs 90 euros. [1]" in report
    assert "\n1. a.pdf, page 1" in report
    assert "b.pdf cannot be read" in report
    assert "fictional" not in report
    other = researched(Chat(desk, agent="research"), "Research walrus feed", **{"a.txt": b"Hay."})
    assert "This step found nothing." in other
    assert "b.pdf" not in other


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_chinese_table_is_found_however_it_was_saved(job, encoding):
    table = "年度采购清单\r\n产品名称;价格\r\n绿茶;35\r\n咖啡;48\r\n".encode(encoding)
    assert "产品名称: 绿茶; 价格: 35" in researched(job, "研究茶", **{"采购.csv": table})


def test_request_with_no_subject_quotes_how_the_attachment_begins(job):
    report = researched(job, "Summarise the attached file", **{"a.txt": b"We met on Monday."})
    assert "> We met on Monday. [1]" in report


def test_folder_is_ranked_refreshed_and_never_searched_as_syntax(monkeypatch):
    monkeypatch.setenv("HITL_DOCUMENTS", "docs")
    Path("docs").mkdir()
    Path("docs/aside-2.0").write_text("One otter passed by while we spoke of many other things.")
    Path("docs/best.txt").write_text("Otters eat fish. An otter swims.")
    Path("docs/gone.txt").write_text("Badgers dig.")
    with Desk.open(["research"]) as desk:
        report = researched(Chat(desk, agent="research"), 'Research "otter* OR (^')
        assert "\n1. best.txt" in report
        assert "\n2. aside-2.0" in report
        Path("docs/best.txt").write_text("Otters sleep.")
        Path("docs/gone.txt").unlink()
        report = researched(Chat(desk, agent="research"), "Research otters and badgers")
        assert "Otters sleep." in report
        assert "fish" not in report
        assert "## Badgers\n\nThis step found nothing." in report


def test_broken_document_is_named_among_many_files_of_other_kinds(monkeypatch):
    monkeypatch.setenv("HITL_DOCUMENTS", ".")
    for name in [*(f"{number}.png" for number in range(30)), "z.pdf"]:
        Path(name).write_bytes(b"broken")
    with Desk.open(["research"]) as desk:
        report = researched(Chat(desk, agent="research"), "Research otters")
    assert "\n- z.pdf cannot be read" in report
    assert "And 11 more." in report
    assert len(Path(".hitl/research-left-out.txt").read_text().splitlines()) == 31


@pytest.mark.parametrize(
    ("asked", "titles"),
    [
        ("研究经济：温和通胀、共和国预算", ["温和通胀", "共和国预算"]),
        ("研究 Tesla 和 BYD", ["Tesla", "BYD"]),
        ("研究一下：价格、客户和电池安全", ["价格", "客户", "电池安全"]),
        ("研究：世界和平、中华人民共和国预算", ["世界和平", "中华人民共和国预算"]),
        ("Bikes: above 1,000 euros, 1,5 kg locks", ["Above 1,000 euros", "1,5 kg locks"]),
        ("研究车：1，000元以上，2024，2025年", ["1，000元以上", "2024", "2025年"]),
        ("Bikes: U.S. prices in 2024, 300 shops", ["U.S. prices in 2024", "300 shops"]),
    ],
)
def test_demo_planner_keeps_words_and_numbers_whole(asked, titles):
    assert [step["title"] for step in demo_author.plan_by_rules(asked)["steps"]] == titles


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("../../a\\b: c?\n", "a b c.md"),
        ("青禾市场", "青禾市场.md"),
        ("长" * 200, "长" * 50 + ".md"),
    ],
)
def test_any_title_gives_a_plain_file_name(title, name):
    assert filenames.for_download(filenames.unique(title, ".md")) == name


@pytest.mark.parametrize(
    ("text", "page", "chinese"),
    [
        ("研究 The Bank of the West", "en", True),
        ("Research 比亚迪汽车销量", "zh_Hans", False),
        ("Kim 的订单情况", "en", True),
        ("比亚迪 sales in western Europe", "en", False),
        ("Bank of America Merrill Lynch 的利润", "zh_Hans", True),
        ("Tesla", "en", False),
    ],
)
def test_a_job_is_in_the_language_of_its_opening_or_else_of_its_page(job, text, page, chinese):
    with i18n.using(page):
        job.send(text)
    assert shown(job)["reasoning"].isascii() is not chinese


@pytest.mark.parametrize(
    "ending", [", and email it to Kim", " for a@x.org", ", then send it to my boss", "，并发给老王"]
)
def test_an_unclear_recipient_is_asked_about_though_both_gates_are_off(monkeypatch, ending):
    monkeypatch.setenv("HITL_DELIVERY_GATE", "off")
    with Desk.open(["research"]) as desk:
        job = Chat(desk, agent="research")
        desk.auto_accept(job.thread, True, by="ana")
        assert job.send(MARKET + ending) == "waiting"
        [action] = job.review.actions
    assert (action.kind, action.args["email_to"], delivered()) == ("delivery", [], [])
    assert action.description.startswith("I changed no recipient")


def test_chinese_job_has_its_places_notes_and_result_in_chinese(job):
    files = {"a.pdf": pdf("Walrus feed costs 90 euros.", ""), "b.pdf": b"broken"}
    report = researched(job, "研究 Walrus Feed Costs，并发给 kim@example.com", **files)
    assert "a.pdf, 第 1 页" in report
    assert "a.pdf 的第 2 页是扫描页或空白页，已跳过。" in report
    assert "无法读取 b.pdf：文件已损坏" in report
    job.decide(approve())
    assert "报告已保存。" in job.last
    assert "发件箱" in job.last
