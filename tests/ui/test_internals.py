"""A Streamlit that has renamed a private name loses one feature, and keeps its pages."""

import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

from hitl.ui import internals, server
from hitl.ui.auth.identity import COOKIE
from tests.kit import agent
from tests.ui.test_app import html, whole_app

PRIVATE = [(feature, name) for feature, names in internals.NAMES.items() for name in names]


@pytest.fixture
def page(open_desk):
    server.use(open_desk(agent()))
    yield AppTest.from_function(whole_app, default_timeout=60)
    server.use(None)


def rename(monkeypatch, feature, name, to="{}_renamed"):
    names = tuple(to.format(one) if one == name else one for one in internals.NAMES[feature])
    monkeypatch.setitem(internals.NAMES, feature, names)


def working():
    return set(filter(internals.available, internals.NAMES))


def test_the_installed_streamlit_has_every_private_name():
    assert working() == set(internals.NAMES)


@pytest.mark.parametrize(("feature", "name"), PRIVATE)
def test_a_renamed_name_switches_off_only_its_feature(page, monkeypatch, feature, name):
    rename(monkeypatch, feature, name)
    assert working() == set(internals.NAMES) - {feature}
    assert "The assistant proposes" in html(page.run())


def test_a_moved_module_is_logged_once(monkeypatch, caplog):
    [name] = internals.NAMES["translation"]
    rename(monkeypatch, "translation", name, to="streamlit.moved.{}")
    assert not internals.in_page()
    assert not internals.available("translation")
    assert caplog.text.count("switches off translation") == 1


def test_without_single_sign_on_the_desk_stays_locked_and_passwords_work(page, monkeypatch):
    rename(monkeypatch, "single sign-on", internals.NAMES["single sign-on"][0])
    cookies = {}
    monkeypatch.setattr(type(st.context), "cookies", cookies)
    page.secrets["auth"] = {"client_id": "desk"}
    drawn = html(page.run())
    assert "Single sign-on is not working" in drawn
    assert 'name="password"' in drawn
    assert not page.chat_input
    assert not page.button

    server.desk().admin(None).add("ana", "a long password", ["admin"])
    cookies[COOKIE] = server.desk().accounts.sign_in("ana", "a long password")
    assert "Signed in as" in html(page.run())


def test_without_extra_host_names_the_server_still_limits_its_hosts(page, monkeypatch):
    rename(monkeypatch, "extra host names", internals.NAMES["extra host names"][0])
    options = {"server.allowedHosts": ["localhost"], "server.address": "127.0.0.1"}
    monkeypatch.setattr(st, "get_option", options.get)
    assert server.allow_own_hosts() == ["127.0.0.1", "localhost"]
