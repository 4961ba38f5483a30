"""Plays cases side by side on a desk, which is restarted now and then."""

import random

from hitl import Desk

from .cases import Case
from .judge import judge
from .shapes import Build, entrypoints, graph
from .world import WORLDS, World

MOST_REVIEWS = 12
PATIENCE = 60


def play(seeds, database):
    """The verdict on each seed. Those with an added review get a desk with that setting."""
    cases = [Case(seed) for seed in seeds]
    verdicts = []
    for review in (None, ["pay"]):
        if group := [case for case in cases if (case.shape.review == "added") == bool(review)]:
            verdicts += [judge(*ending) for ending in _on_the_desk(group, database, review)]
    for case in cases:
        del WORLDS[case.seed]
    return sorted(verdicts, key=lambda verdict: verdict.case.seed)


def _on_the_desk(cases, database, review):
    builds = {case: Build.of(case, plain=False) for case in cases}
    names = {build: f"agent {case.seed}" for case, build in builds.items()}
    agents = {name: graph(build) for build, name in names.items()}
    desk = Desk.open(agents, database, review=review)
    try:
        threads = {case: _start(desk, case, names[builds[case]]) for case in cases}
        status = dict.fromkeys(cases, "waiting")
        for number in range(MOST_REVIEWS + 1):
            for case in (case for case in cases if status[case] == "waiting"):
                status[case] = _wait(desk, threads[case])
            waiting = [case for case in cases if status[case] == "waiting"]
            if not waiting or number == MOST_REVIEWS:
                break
            # The seed alone says which of a case's reviews follow a restart.
            later = [c for c in waiting if random.Random(f"{c.seed} {number} up").random() < 0.3]
            now = [case for case in waiting if case not in later]
            for case in now:
                _decide(desk, case, threads[case])
            if later:
                for case in now:
                    status[case] = _wait(desk, threads[case])
                desk.close()
                desk = Desk.open(agents, database, review=review)
                for case in later:
                    case.restarts += 1
                    _decide(desk, case, threads[case])
        return [
            (case, WORLDS[case.seed], status[case], desk.transcript(t)[-1].text, desk.audit(t))
            for case, t in threads.items()
        ]
    finally:
        desk.close()


def _start(desk, case, agent):
    WORLDS[case.seed] = World(case, case.turns)
    thread = desk.start(agent, by="ana")
    message = {"case": case.seed} if case.shape.build is entrypoints else str(case.seed)
    desk.send(thread, message, by="ana")
    return thread


def _wait(desk, thread):
    try:
        return desk.wait(thread, PATIENCE)
    except TimeoutError:
        desk.stop(thread, by="ana")
        return "still running"


def _decide(desk, case, thread):
    [review] = desk.pending(thread)
    desk.decide(review.id, [case.decide(action) for action in review.actions], by="ben")
