"""Every role against every method of the desk."""

import pytest

from hitl import NotAllowed, NotFound, ThreadBusy
from hitl.domain.records import Filter
from tests.kit import REFUND, agent, approve, calls

ROLES = {
    "owner": "ana",
    "stranger": "fay",
    "reviewer": "ben",
    "finance": "cy",
    "auditor": "eve",
    "admin": "root",
    "unknown": "nobody",
    "disabled": "dee",
}
READERS = "owner reviewer auditor"
METHODS = {
    "start": ("owner stranger", lambda d, c, by: d.start("agent", by=by)),
    "send": ("owner", lambda d, c, by: d.send(c.thread, "Hi", by=by)),
    "retry": ("owner", lambda d, c, by: d.retry(c.thread, by=by)),
    "rename": ("owner", lambda d, c, by: d.rename(c.thread, "New", by=by)),
    "stop": ("owner reviewer", lambda d, c, by: d.stop(c.thread, by=by)),
    "decide": ("reviewer", lambda d, c, by: d.decide(c.review.id, [approve()], by=by)),
    "auto_accept": ("reviewer", lambda d, c, by: d.auto_accept(c.thread, True, by=by)),
    "wait": (READERS, lambda d, c, by: d.wait(c.thread, by=by)),
    "transcript": (READERS, lambda d, c, by: d.transcript(c.thread, by=by)),
    "pending of one": (READERS, lambda d, c, by: d.pending(c.thread, by=by)),
    "pending of all": ("owner reviewer finance", lambda d, c, by: d.pending(by=by)),
    "audit of one": (READERS, lambda d, c, by: d.audit(c.thread, by=by)),
    "audit of all": ("auditor", lambda d, c, by: d.audit(by=by)),
    "charts": ("auditor", lambda d, c, by: d.view.of(by).trail.statistics(Filter())),
    "verify": ("auditor", lambda d, c, by: d.view.of(by).trail.verify()),
    "download": ("auditor", lambda d, c, by: d.view.of(by).trail.with_proof(Filter())),
    "people": ("admin", lambda d, c, by: d.admin(by).people()),
    "roles": ("admin", lambda d, c, by: d.admin(by).set_roles("eve", ["auditor"])),
    "rules": ("admin", lambda d, c, by: d.admin(by).remove_rule("Any")),
}


@pytest.mark.parametrize("method", METHODS)
def test_only_these_roles_get_through(team, method):
    c = team(agent(*[calls(REFUND)] * 3))
    c.desk.admin(None).set_disabled("dee", True)
    c.send()
    c.decide(approve())
    allowed, call = METHODS[method]
    passed = []
    for role, name in ROLES.items():
        if c.wait() != "waiting":
            c.send()
        try:
            call(c.desk, c, name)
        except (NotAllowed, NotFound):
            continue
        except ThreadBusy:
            pass
        passed.append(role)
    assert passed == allowed.split()


def test_a_thread_that_is_not_theirs_looks_like_none_at_all(team):
    c = team(agent("Hello"))
    c.send()
    for thread, by in [(c.thread, "fay"), (c.thread, "ben"), ("guess", "fay")]:
        with pytest.raises(NotFound, match=r"^There is no such conversation\.$"):
            c.desk.transcript(thread, by=by)
    assert (c.desk.view.of("fay").threads(), len(c.desk.view.of("ana").threads())) == ([], 1)


def test_a_teams_role_sees_only_the_reviews_that_need_it(team):
    c = team(agent(calls(REFUND)), {"tool": "charge", "role": "finance"})
    c.send()
    assert (c.desk.pending(by="cy"), c.desk.view.of("cy").inbox.count()) == ([], 0)
