import pytest

from hitl.cli import main


@pytest.mark.parametrize(
    ("source", "spec", "cause"),
    [
        ("", "nowhere.py:agent", "there is no file nowhere.py"),
        ("", "no.such.module:agent", "there is no module named no.such.module"),
        ("from tests.kit import agent\ngraph = agent()", "mine.py:grpah", "It has graph."),
        ("from tests.kit import agent\ngraph = agent()", "mine.py", "as in mine.py:graph"),
        ("\nimport not_installed", "mine.py:agent", "'not_installed' (mine.py, line 2)"),
        ("def broken(:", "mine.py:agent", "SyntaxError"),
        ("agent = 5", "mine.py:agent", "not a LangGraph graph"),
        ("def agent(): raise ValueError('no\\nkey')", "mine.py:agent", "ValueError: no key"),
        ("raise SystemExit(1)", "mine.py:agent", "SystemExit"),
    ],
)
def test_a_wrong_agent_gets_one_clear_line(tmp_path, capsys, source, spec, cause):
    (tmp_path / "mine.py").write_text(source)
    assert main(["serve", spec]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_missing_key_is_named(monkeypatch, capsys):
    monkeypatch.setenv("HITL_MODEL", "openai:gpt-5")
    assert main(["serve", "office"]) == 2
    assert "Set OPENAI_API_KEY" in capsys.readouterr().err
