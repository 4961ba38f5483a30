import pytest

from hitl import DeskError
from hitl.settings import Settings, Smtp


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


@pytest.mark.parametrize("name", ["LITHIC_WEBHOOK_SECRET", "HILT_MODEL", "HITLIST_URL", "LITH_URL"])
def test_another_programs_variable_is_left_alone(name, monkeypatch, caplog):
    monkeypatch.setenv(name, "theirs")
    settings = Settings.load()
    assert (settings.webhook_secret, settings.model, settings.url) == (None, None, None)
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        (".env", "\nHITL_MODLE=x", r"\.env, line 2: HITL_MODLE .* Did you mean HITL_MODEL\?"),
        (".env", "HITL_RULES=[]", "line 1: HITL_RULES is no setting. Write rules in hitl.toml"),
        ("hitl.toml", '[[Rules]]\ntool = "a"', "line 1: start each rule with"),
        (".env", "hitl_model=x", "Did you mean HITL_MODEL"),
        (".env", "A=1\nHITL_MCP_TIMEOUT=soon", r"\.env, line 2: .* whole number"),
        ("hitl.toml", '# agents\nagents = ["a"]', r"hitl.toml, line 2: .* Did you mean agent\?"),
        ("hitl.toml", '[hitl]\nmodel = "x"', "line 1: .* no section"),
        ("hitl.toml", r'data_dir = "data\new"', "line 1: .* Write / in place of"),
        ("hitl.toml", "\nparallel_steps = true", "line 2: parallel_steps must be a whole number"),
        ("hitl.toml", "parallel_steps = 0", "line 1: parallel_steps must be at least 1"),
        ("hitl.toml", "model = [1]", "line 1: model must be one text"),
        ("hitl.toml", "agent = [[1]]", "line 1: agent must be one text"),
        ("hitl.toml", "delivery_gate = 2", "line 1: delivery_gate must be on or off"),
        (".env", "HITL_URL=example.com", "line 1: HITL_URL must be an address"),
        (".env", "HITL_SMTP_HOST=a\nHITL_SMTP_SECURITY=tls", "line 2: HITL_SMTP_SECURITY must be"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, file, text, message):
    (tmp_path / file).write_text(text)
    with pytest.raises(DeskError, match=message):
        Settings.load()


def test_an_agents_own_variable_gets_only_a_warning(tmp_path, caplog):
    (tmp_path / ".env").write_text("HITL_ENABLED=1\nHITL_DATA_DIR=.\\new\\table")
    assert Settings.load().data_dir == tmp_path / "new" / "table"
    assert "line 1: HITL_ENABLED is no setting" in caplog.text


def test_the_mail_server_is_put_together_from_both_files(tmp_path):
    (tmp_path / "hitl.toml").write_text('smtp_host = "a"\nsmtp_security = "SSL"\nsmtp_user = 7')
    (tmp_path / ".env").write_text('HITL_SMTP_PASSWORD={"b": 1}\nHITL_SMTP_HOST=c')
    settings = Settings.load()
    assert settings.smtp == Smtp("c", 465, "ssl", "7", '{"b": 1}')
    assert '"b"' not in repr(settings)


def test_a_blank_value_counts_as_not_set(tmp_path, monkeypatch):
    (tmp_path / "hitl.toml").write_text('model = "a"\nurl = " "\nsmtp_user = "b"')
    monkeypatch.setenv("HITL_MODEL", "")
    settings = Settings.load()
    assert (settings.model, settings.url, settings.smtp) == ("a", None, None)


def test_lists_are_split(monkeypatch):
    monkeypatch.setenv("HITL_AGENT", "a， b,")
    monkeypatch.setenv("HITL_NOTIFY", "x://a,b  y://c")
    settings = Settings.load()
    assert settings.agents == ("a", "b")
    assert settings.notify == ("x://a,b", "y://c")
    assert settings.rules is None


@pytest.mark.parametrize(("security", "port"), [("", 587), ("ssl", 465), ("None", 25)])
def test_the_mail_port_follows_the_security(monkeypatch, security, port):
    monkeypatch.setenv("HITL_SMTP_HOST", "a")
    monkeypatch.setenv("HITL_SMTP_SECURITY", security)
    assert Settings.load().smtp.port == port
