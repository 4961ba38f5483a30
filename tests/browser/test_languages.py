"""Every page in Chinese, and what axe-core makes of it."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.server import Server

NAMES = ("Approval Desk", "draft_notice", "CSV", "JSON Lines", "JSON", "Markdown", "English")


def serious_faults(page):
    found = Axe().run(page).response["violations"]
    return [
        (fault["id"], node["html"][:200])
        for fault in found
        if fault["impact"] in ("serious", "critical")
        for node in fault["nodes"]
    ]


def english_words(tab):
    shown = tab.page.evaluate(
        """() => {
            const icons = document.querySelectorAll('[data-testid^="stIconMaterial"]');
            icons.forEach(icon => icon.hidden = true);
            const parts = document.querySelectorAll(".stSidebar, .stMainBlockContainer");
            const text = [...parts].map(part => part.innerText).join(" ");
            icons.forEach(icon => icon.hidden = false);
            return text;
        }"""
    )
    return re.findall(r"[A-Za-z]{3,} [a-z]+ [a-z]+", re.sub("|".join(NAMES), "", shown))


def test_a_chinese_browser_gets_chinese_pages_without_serious_faults(tmp_path, new_tab):
    with Server(tmp_path, "office") as server:
        tab = new_tab(server.url, locale="zh-CN", timezone_id="Asia/Shanghai", color_scheme="dark")
        tab.say("调用 draft_notice 记录：明天上午十点开会。")
        tab.press("拒绝")
        hours = {f"{datetime.now(UTC).astimezone(ZoneInfo('Asia/Shanghai')):%H}"}
        tab.press("提交")
        tab.replies("拒绝")
        hours.add(f"{datetime.now(UTC).astimezone(ZoneInfo('Asia/Shanghai')):%H}")
        expect(tab.main).to_contain_text(re.compile(f"于 ({'|'.join(hours)}):"))
        tab.say("调用 draft_notice 记录：下午放假。")

        for name in ("对话", "待办", "审计", "实验室", "管理"):
            tab.sidebar.get_by_role("link", name=name).click()
            expect(tab.main.get_by_role("heading").first).to_have_text(
                "办公助手" if name == "对话" else name
            )
            tab.settle()
            if name in ("对话", "待办"):
                tab.ready()
            assert english_words(tab) == [], name
            assert serious_faults(tab.page) == [], name

        tab.sidebar.get_by_role("link", name="对话").click()
        tab.cards.get_by_role("textbox").fill("写到一半")
        tab.sidebar.get_by_text("English").click()
        expect(tab.field("Text")).to_have_value("写到一半")
        tab.page.wait_for_function("document.cookie.includes('hitl_language=en')")
        tab.page.reload()
        tab.sees("Guest rejected this at")
