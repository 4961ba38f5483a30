from pathlib import Path

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from hitl.domain.values import same
from hitl.errors import SetupError
from hitl.lab import notation, reading

HEAD = "hitl_scenario: 开会\nagent: office\nsteps:\n  - user: 明天上午十点开会\n"
CALL = "  - call: note\n    result: |\n      第一行\n      第二行\n"


def read(data):
    Path("s.yaml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return reading.read(Path("s.yaml"))


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=6,
    )
)
@example(["00420", "no", "2031-01-31", "1e3", "12:30", "null", "", " a\n b \n\n", "a\r\n", 1e22])
def test_every_value_comes_back_with_its_type(value):
    text = notation.dump({"value": value})
    assert same(notation.value_of(notation.parse(text)), {"value": value})
    assert same(yaml.safe_load(text), {"value": value})


def test_long_text_is_a_block_and_chinese_is_as_it_is():
    assert notation.dump({"text": "明天\n开会"}) == "text: |-\n  明天\n  开会\n"


def test_what_a_person_types_unquoted_stays_text():
    typed = "    args: {a: no, b: 2031-01-31, c: 00420, d: 12:30, e: 1.5, f: true, g: 7}\n"
    [[step]] = read(HEAD + CALL + typed).exchanges[0].groups
    assert same([*step.args.values()], ["no", "2031-01-31", "00420", "12:30", 1.5, True, 7])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "gbk"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    [exchange] = read((HEAD + CALL).rstrip().replace("\n", "\r\n").encode(encoding)).exchanges
    [[step]] = exchange.groups
    assert (exchange.message, step.result, step.line) == ("明天上午十点开会", "第一行\n第二行\n", 5)
    assert reading.is_scenario(Path("s.yaml"))


@pytest.mark.parametrize(
    ("steps", "told"),
    [
        ("  - call: a\n    reslt: b\n", "line 6: a step takes no “reslt”. The nearest is “result”"),
        ("    sent_on: 31/01/2031\n", "line 5: write the date as in 2031-01-31"),
        ("  - stop: false\n", "line 5: write “stop: true”"),
        ("  - together: []\n", "line 5: the steps must be a list"),
        ("  - together:\n    - user: a\n", "line 6: “user” cannot be inside"),
        ("  - question: a\n    result: b\n", "line 6: a “question” step takes no “result”"),
        ("  - call: a\n    user: b\n", "line 6: “user” starts a step"),
        ("  - call: ' '\n", "line 5: a text is empty"),
        ("  - call: a\n    decision: reject\n    reason: [b]\n", "line 7: this must be text"),
        ("contxt: {}\n", "line 5: a scenario takes no “contxt”. The nearest is “context”"),
        ("  - call: a\n", "line 5: this call needs"),
        ("  - call: a\n    decision: maybe\n", "line 6: “decision” is one of"),
        ("  - call: a\n    decision: edit\n", "line 5: an edit needs"),
        ("  - call: a\n    decision: reject\n    result: b\n", "line 7: after “reject”"),
        ("  - call: a\n    result: b\n    result: c\n", "line 7: “result” is there twice"),
        ("  - call: a\n    result: 'b\n  - user: c\n", "line 8: it is not valid YAML"),
        ("  - call: a\n\tresult: b\n", "line 6: it is not valid YAML (found character '\\t'"),
        ("  - call: a\n    result: b\n    args: [1]\n", "line 7: the arguments must be"),
        ("  - question: a\n    answer: !!binary YQ==\n", "line 6: a scenario takes no “!” tags"),
    ],
)
def test_a_broken_file_names_its_line(steps, told):
    with pytest.raises(SetupError) as raised:
        read(HEAD + steps)
    assert str(raised.value).startswith(f"s.yaml, {told}")
