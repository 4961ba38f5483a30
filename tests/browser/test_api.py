import json
import re
import subprocess

from playwright.sync_api import expect

from tests.kit import agent
from tests.server import ROOT, Server, clean_env


def test_the_scripts_of_the_docs_decide_a_review_that_the_page_shows(
    open_desk, database, tmp_path, new_tab
):
    ask, approve = re.findall(
        r"```sh\n(.*?)```", (ROOT / "docs/developers/api.md").read_text("utf-8"), re.S
    )

    def run(*command, **env):
        return subprocess.check_output(command, cwd=tmp_path, env=clean_env(**env), text=True)

    with open_desk(agent()) as desk:
        token = desk.admin(None).token("ben")
    with Server(tmp_path, "office", HITL_DATABASE=database) as server:
        given = {"TOKEN": token, "API": f"{server.url}/api/v1"}
        thread = json.loads(run("sh", "-c", ask, **given))
        assert thread["status"] == "waiting"
        tab = new_tab(f"{server.url}/?thread={thread['id']}")
        tab.ready()

        decided = json.loads(run("sh", "-c", approve, **given))
        assert decided == {"thread_id": thread["id"], "settled": True, "review": None}
        tab.sees("ben approved")
        expect(tab.button("Approve")).to_have_count(0)

        tab.page.goto(f"{given['API']}/docs")
        expect(tab.page.get_by_text("/reviews/{review_id}/decisions")).to_be_visible()
