import pytest

from hitl import DeskError
from hitl.settings import Settings


def test_the_environment_wins_over_dotenv_which_wins_over_toml(tmp_path, monkeypatch):
    (tmp_path / "hitl.toml").write_text('model = "c"\nmail_from = "c"\nagent = ["x:a", "y:b"]')
    (tmp_path / ".env").write_text("HITL_MODEL=b\nHITL_MAIL_FROM=b")
    monkeypatch.setenv("HITL_MODEL", "a")
    settings = Settings.load()
    assert (settings.model, settings.mail_from, settings.agents) == ("a", "b", ("x:a", "y:b"))
    assert settings.database == str(tmp_path / ".hitl" / "desk.db")


def test_a_wrong_value_is_named(monkeypatch):
    monkeypatch.setenv("HITL_SMTP_HOST", "127.0.0.1")
    monkeypatch.setenv("HITL_SMTP_PORT", "twenty")
    with pytest.raises(DeskError, match="HITL_SMTP_PORT must be a whole number"):
        Settings.load()


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        (".env", "\nHITL_MODLE=x", r"\.env, line 2: HITL_MODLE .* Did you mean HITL_MODEL\?"),
        (".env", "hitl_model=x", "Did you mean HITL_MODEL"),
        (".env", "HILT_MODEL=x", "Did you mean HITL_MODEL"),
        (".env", "A=1\nHITL_MCP_TIMEOUT=soon", r"\.env, line 2: .* whole number"),
        ("hitl.toml", '# agents\nagents = ["a"]', r"hitl.toml, line 2: .* Did you mean agent\?"),
        ("hitl.toml", '[hitl]\nmodel = "x"', "line 1: .* no section"),
        ("hitl.toml", r'data_dir = "data\new"', "line 1: .* Write / in place of"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, file, text, message):
    (tmp_path / file).write_text(text)
    with pytest.raises(DeskError, match=message):
        Settings.load()


def test_an_agents_own_variable_gets_only_a_warning(tmp_path, caplog):
    (tmp_path / ".env").write_text('HITL_ENABLED=1\nHITL_DATA_DIR=".\\new\\table"')
    assert Settings.load().data_dir == tmp_path / "new" / "table"
    assert "line 1: HITL_ENABLED is no setting" in caplog.text
