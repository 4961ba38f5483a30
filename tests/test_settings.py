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
