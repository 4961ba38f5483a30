"""Deciding the selected reviews together: all of them in full, one button, then an account."""

import time
from dataclasses import dataclass

import streamlit as st

from hitl import forms
from hitl.desk.inbox import Row
from hitl.explain.explanation import codes_of
from hitl.i18n import N_, _
from hitl.reviews.batch import MOST, Batch, Kind, Result, obstacle
from hitl.ui import text, wording
from hitl.ui.app import polling, visitor
from hitl.ui.inbox import rows
from hitl.ui.inbox.rows import current_selection
from hitl.ui.review import card
from hitl.ui.review.state import drafts
from hitl.ui.server import desk

_WORDS = {
    "approve": (N_("Approve all {count}"), N_("You approved {done} of {count}."), N_("Approved")),
    "reject": (N_("Reject all {count}"), N_("You rejected {done} of {count}."), N_("Rejected")),
}
_ORDER = ("not_decided", "needs_others", "decided")
_QUICK_SECONDS = 0.5
_CHECK_SECONDS = 1.0


@dataclass(frozen=True)
class _Offer:
    """The reviews as they were shown. The batch holds those that are not left out.

    `warnings` is filled a part at a time, since that takes a while for a large batch.
    """

    rows: list[Row]
    warnings: dict[str, list[str]]
    batch: Batch

    @property
    def included(self) -> list[Row]:
        return [row for row in self.rows if row.review.id not in self.batch.left_out]


def offer(kind: Kind) -> None:
    """Show the selected reviews, to be approved or rejected."""
    edited = drafts(desk(), visitor.name()).with_edits()
    chosen = visitor.view().inbox.rows(current_selection().ids[:MOST])
    if not chosen:
        st.session_state["none-ticked"] = True
        return
    left_out = {}
    for row in chosen:
        review = row.review
        if review.state != "open":
            left_out[review.id] = wording.already_decided(review)
        elif problem := obstacle(review, kind, row.eligibility, review.id in edited):
            left_out[review.id] = problem
    included = [row.review.id for row in chosen if row.review.id not in left_out]
    _show(_Offer(chosen, {}, Batch(included, kind, left_out)))


def draw() -> bool:
    """Draw the batch that the address names, and return whether there is one."""
    if (batch_id := st.query_params.get("batch")) is None:
        return False
    if (shown := _offers(visitor.account(), batch_id).get("offer")) is None:
        if (stored := Batch.stored(desk().reviewer(visitor.name()), batch_id)) is None:
            _draw_gone()
            return True
        shown = _Offer(
            visitor.view().inbox.rows([*stored.review_ids, *stored.left_out]), {}, stored
        )
    batch = shown.batch
    with st.container(key="hitl-batch"):
        if not (batch.started or _check_some(shown)):
            text.write(_("Checking the selected reviews…"), "heading")
            polling.watch(lambda: _go_on_checking(shown), _QUICK_SECONDS)
            st.button(_("Back"), on_click=_go_back)
        elif not batch.started:
            _draw_offer(shown)
            polling.watch(lambda: batch.started)
        elif batch.wait(_QUICK_SECONDS):
            _draw_account(shown)
            polling.watch()
        else:
            text.write(_("Deciding. This goes on even if you leave the page."), "heading")
            polling.watch(lambda: _follow(batch), _QUICK_SECONDS)
    return True


@st.cache_resource(ttl=24 * 60 * 60, max_entries=200, show_spinner=False)
def _offers(account: str | None, batch_id: str) -> dict[str, _Offer]:
    """Return the store for one batch. It is outside the session, so it outlasts a reload."""
    return {}


def _show(shown: _Offer) -> None:
    _offers(visitor.account(), shown.batch.id)["offer"] = shown
    st.query_params["batch"] = shown.batch.id


def _draw_gone() -> None:
    text.write(_("This batch is no longer known"), "title")
    text.write(_("It was never started, or it is someone else's. Select the reviews again."))
    st.button(_("Back to the Inbox"), type="primary", on_click=_go_back)
    polling.watch()


def _check_some(shown: _Offer) -> bool:
    """Look for warnings for a moment, and return whether every review has been checked."""
    end = time.monotonic() + _CHECK_SECONDS
    for row in shown.included:
        if row.review.id not in shown.warnings:
            if time.monotonic() > end:
                return False
            found = visitor.view().warnings(row.review)
            shown.batch.shown[row.review.id] = list(map(codes_of, found))
            shown.warnings[row.review.id] = row.warnings(found)
    return True


def _go_on_checking(shown: _Offer) -> bool:
    _draw_progress(len(shown.warnings), len(shown.included))
    return _check_some(shown)


def _draw_offer(shown: _Offer) -> None:
    batch, warnings, included = shown.batch, shown.warnings, shown.included
    heading = _("Approve these together") if batch.kind == "approve" else _("Reject these together")
    text.write(heading, "title")
    warned = [row for row in included if warnings[row.review.id]]
    with card.ignoring_early_clicks(f"batch{batch.id}"):
        if warned:
            text.write(_("With a warning: {count}", count=len(warned)), "heading")
            if batch.kind == "approve" and len(warned) < len(included):
                st.button(_("Leave these out"), on_click=_leave_out_warned, args=(shown,))
        for row in warned:
            _draw_in_full(row, warnings[row.review.id])
        if batch.left_out:
            text.write(_("Left out: {count}", count=len(batch.left_out)), "heading")
        for row in shown.rows:
            if problem := batch.left_out.get(row.review.id):
                text.spans([*rows.summary(row), (problem, "warning")])
        if others := [row for row in included if not warnings[row.review.id]]:
            title = _("The others: {count}") if warned or batch.left_out else _("Reviews: {count}")
            text.write(title.format(count=len(others)), "heading")
        for row in others:
            _draw_in_full(row, [])
        with st.container(key="hitl-batch-buttons", horizontal=True, vertical_alignment="bottom"):
            if included and batch.kind == "reject":
                st.text_input(_("Reason for all of them (optional)"), key=f"reason-{batch.id}")
            if included:
                label = _(_WORDS[batch.kind][0], count=len(included))
                st.button(label, f"go-{batch.id}", type="primary", on_click=_start, args=(batch,))
            st.button(_("Back"), on_click=_go_back)


def _draw_in_full(row: Row, warnings: list[str]) -> None:
    facts = [rows.origin(row), f"“{row.thread_title}”"]
    if names := row.eligibility.because:
        facts.append(_("Rule: {names}.", names="; ".join(names)))
    if row.eligibility.approvals > 1:
        facts.append(_("This needs {count} different people.", count=row.eligibility.approvals))
    parts: list[text.Span] = [(" · ".join(facts), "quiet"), *rows.marked(warnings)]
    for action in row.actions:
        parts.append((f"\n{row.title(action)}", "strong"))
        if action.args:
            parts.append((f"\n{forms.readable(action.args, action.schema)}", "plain"))
        else:  # its description is all that tells what it does
            parts.append((f"\n{wording.description(action)}", "plain"))
    text.spans(parts)


def _leave_out_warned(shown: _Offer) -> None:
    calm = {review_id: found for review_id, found in shown.warnings.items() if not found}
    warned = {one: " ".join(found) for one, found in shown.warnings.items() if found}
    batch = Batch(list(calm), shown.batch.kind, shown.batch.left_out | warned)
    _show(_Offer(shown.rows, calm, batch))


def _go_back() -> None:
    st.query_params.pop("batch", None)


def _start(batch: Batch) -> None:
    by, reason = visitor.name(), st.session_state.get(f"reason-{batch.id}", "")
    batch.start(desk().reviewer(by), drafts(desk(), by), reason)


def _follow(batch: Batch) -> bool:
    _draw_progress(len(batch.results), len(batch.review_ids))
    return batch.wait(0)


def _draw_progress(done: int, count: int) -> None:
    st.progress(done / count, _("{number} of {count}", number=done, count=count))


def _draw_account(shown: _Offer) -> None:
    batch = shown.batch
    results = {one: Result("not_decided", why) for one, why in batch.left_out.items()}
    results |= batch.results
    done = [one for one, result in results.items() if result.state != "not_decided"]
    _label, total, verb = _WORDS[batch.kind]
    text.write(_(total, done=len(done), count=len(results)), "title")
    if waiting := sum(result.state == "needs_others" for result in results.values()):
        text.write(_("Of those, still waiting for someone else: {count}", count=waiting))
    with card.ignoring_early_clicks(f"account{batch.id}"):
        st.button(_("Back to the Inbox"), type="primary", on_click=_leave, args=(done,))
        for row in sorted(shown.rows, key=lambda row: _ORDER.index(results[row.review.id].state)):
            result = results[row.review.id]
            said: text.Span = ("✓ " + _(verb), "strong")
            if result.state == "not_decided":
                said = ("⚠ " + _("Not decided here: {reason}", reason=result.problem), "warning")
            elif result.state == "needs_others":
                said = ("✓ " + _("You have approved this. It waits for someone else."), "strong")
            text.spans([*rows.summary(row), said])


def _leave(done: list[str]) -> None:
    selected = current_selection()
    selected.replace(one for one in selected.ids if one not in done)
    for review_id in done:
        card.forget(review_id)
    st.query_params.clear()
