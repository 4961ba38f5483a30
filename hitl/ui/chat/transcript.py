"""Draws a conversation: messages as a chat, and each call or decision as one line."""

from pathlib import PurePosixPath

import streamlit as st

from hitl import fields
from hitl.domain import limits
from hitl.domain.review import Action
from hitl.domain.values import structured, title_of
from hitl.fields.hidden import reveal
from hitl.i18n import N_, _, ngettext, stored
from hitl.queries.view import Conversation, Line
from hitl.store.entries import Entry
from hitl.store.records import Record
from hitl.ui import text, wording
from hitl.ui.app import routes, visitor
from hitl.ui.chat import navigation as conversation_page
from hitl.ui.chat import rehearsal
from hitl.ui.form import draw_changes
from hitl.ui.review import gates
from hitl.ui.review.state import HAPPENED

_OUTCOMES = {
    "queued": N_("About to run"),
    "started": N_("Running…"),
    "released": N_("Paused"),
    "succeeded": N_("Done"),
    "failed": N_("Failed"),
    "not_run": N_("Not run"),
    "unknown": N_("May have happened"),
}
_MARKS = {"approve": "✓", "edit": "✎", "reject": "✕", "respond": "↩"}
_OPEN = {
    "email": N_("Open the email"),
    "invitation": N_("Open the invitation"),
    "report": N_("Open the report"),
    "notice": N_("Open the notice"),
    "deletion": N_("Open the deletion"),
    "receipt": N_("Open the receipt"),
}
_FILE_KINDS = {".eml": "email", ".ics": "invitation"}
_FILE_FORMATS = {".md": "Markdown", ".html": "HTML", ".docx": "Word", ".pdf": "PDF"}
_TODO_STATES = {
    "pending": N_("☐ To do"),
    "in_progress": N_("◐ In progress"),
    "completed": N_("☑ Done"),
}
_SHORT = 200


def history(conversation: Conversation) -> None:
    """The latest part of the conversation, or a welcome if it has not begun."""
    with st.container(key="hitl-transcript"):
        _heading(conversation)
        if conversation.has_earlier:
            more = {
                "shown": st.session_state.get("shown", conversation_page.PAGE)
                + conversation_page.PAGE
            }
            st.button(
                _("Show earlier"), type="tertiary", on_click=st.session_state.update, args=(more,)
            )
        lines(conversation.thread.id, conversation.lines)


def lines(thread_id: str, found: list[Line]) -> None:
    """The last lines of a conversation."""
    # A report that follows its delivery would push the downloads out of view.
    delivered = [x for x in found[-2:-1] if x.record and x.record.kind == "delivery" and x.call]
    for line in found:
        _line(thread_id, line, last=line is found[-1], files_later=line in delivered)
    for line in delivered:
        with st.container(horizontal=True):
            _files(thread_id, line.call or line.entry)


def entries(thread_id: str, found: list[Entry]) -> None:
    """A few entries, away from their conversation."""
    for entry in found:
        _line(thread_id, Line(entry), last=False)


def outcome_name(outcome: str) -> str:
    """What became of a call, in a word or two."""
    return _(_OUTCOMES[outcome])


def _heading(conversation: Conversation) -> None:
    thread = conversation.thread
    agent = visitor.view().agents.get(thread.agent)
    text.write(wording.agent(thread.agent), "title")
    rehearsal.draw_label(thread)
    if agent is None:
        st.warning(
            _("This agent is not running here. You can read the conversation, but not go on.")
        )
        return
    if agent.demo_model:
        text.fold(
            [
                (
                    _("Demo model: it follows simple rules, and is not an AI. Connect a real one"),
                    "quiet",
                )
            ],
            "\n\n".join(
                [
                    _("Put these two lines in a file named .env, then start the app again:"),
                    "HITL_MODEL=openai:gpt-5\nOPENAI_API_KEY=" + _("your key"),
                    _("For an OpenAI-compatible server, add HITL_MODEL_BASE_URL."),
                ]
            ),
        )
    for warning in agent.warnings:
        text.write(stored(warning), "problem")
    if conversation.lines or agent.start_form is not None:
        return
    text.write(
        stored(agent.description or "")
        or _("Ask for something. You decide on what needs your approval.")
    )
    with st.container(key="hitl-examples", gap="xsmall"):
        for prompt in agent.examples or [_("What can you do?")]:
            st.button(
                text.label(prompt),
                width="stretch",
                wrap=True,
                on_click=conversation_page.send,
                args=(thread.id, prompt),
            )


def _line(thread_id: str, line: Line, last: bool, files_later: bool = False) -> None:
    entry = line.entry
    if entry.role == "user":
        with st.chat_message("user", avatar=text.PERSON):
            text.write(entry.text)
            if attached := entry.details.get("attached"):
                text.write(_("Attached: {names}", names=wording.listed(attached)), "quiet")
            for sentence in entry.details.get("left_out", []):
                text.write(stored(sentence), "problem")
    elif entry.role == "assistant":
        with st.chat_message("assistant", avatar=text.ASSISTANT):
            _reply(entry)
    elif entry.role == "error":
        _error(entry, last)
    elif not entry.details.get("updates_todos"):  # the checklist shows what that call did
        with st.container(key=f"hitl-line-{entry.id}", gap="xxsmall"):
            if line.record and line.action:
                replied = bool(line.call and line.call.details.get("replied"))
                decision(line.record, line.action, with_result=not replied)
            elif "todos" in entry.details:
                _checklist(entry.details["todos"])
            elif "download" in entry.details:
                words = _("Download {name}", name=reveal(entry.text.lstrip("/")))
                text.link(words, routes.download_url(thread_id, entry.id))
            elif "steps" in entry.details:
                gates.draw_progress(entry)
            elif entry.role == "tool":
                _call(entry)
            else:
                text.write(stored(entry.text), "quiet")
            _media(line.call or entry)
            if not files_later:
                _files(thread_id, line.call or entry)


def _reply(entry: Entry) -> None:
    if speaker := entry.details.get("speaker"):
        text.write(stored(title_of(speaker)), "quiet")
    if thoughts := entry.details.get("reasoning"):
        text.fold([(_("Reasoning"), "quiet")], "\n\n".join(thoughts))
    if label := entry.details.get("result"):
        text.write(label, "strong")
    if "output" in entry.details:
        output = entry.details["output"]
        text.write(entry.text if limits.excess(output) else fields.readable(output))
    elif "notice" in entry.details:
        text.write(stored(entry.text), "problem")
    elif structured(entry.text) is not None:
        text.fold([(_short(entry.text), "quiet")], _readable(entry.text))
    elif entry.text.strip():
        text.prose(entry.text)
    if written := entry.details.get("json"):
        text.fold([(_("Technical details"), "quiet")], written)
    _media(entry)
    for call in entry.details.get("broken", []):
        said = (
            _("It also tried “{action}”, but wrote it wrongly, so that did not run.")
            if entry.text
            else _("It tried “{action}”, but wrote it wrongly, so that did not run.")
        )
        text.fold([(said.format(action=wording.tool(call["name"])), "quiet")], call["args"])


def _checklist(todos: list[dict[str, str]]) -> None:
    done = sum(todo["status"] == "completed" for todo in todos)
    text.write(_("To-do list: {done} of {total} done", done=done, total=len(todos)), "strong")
    for todo in todos:
        state = _(_TODO_STATES.get(todo["status"], todo["status"]))
        text.spans([(f"{state} · ", "quiet"), (todo["content"], "plain")])


def _media(entry: Entry) -> None:
    for picture in entry.details.get("pictures", []):
        text.picture(picture)
    for what in entry.details.get("unshown", []):
        text.write(_("{what} is not shown.", what=stored(what)), "quiet")


def _error(entry: Entry, last: bool) -> None:
    with st.container(key=f"hitl-line-{entry.id}", gap="xxsmall"):
        text.write(stored(entry.text), "problem" if last else "quiet")
        if detail := entry.details.get("detail"):
            text.fold([(_("Technical details"), "quiet")], detail)


def _call(entry: Entry) -> None:
    state = entry.details["state"]
    outcome = "" if state == "succeeded" else f" · {outcome_name(state)}"
    result = "" if entry.details.get("replied") else _result(entry.text, state)
    args = entry.details.get("args")
    inside = [
        fields.readable(args) if args and not limits.excess(args) else "",
        _readable(result),
    ]
    summary = wording.tool(entry.details["name"]) + outcome
    if result:
        summary = _("{label}: ", label=summary) + _short(result)
    text.fold([(summary, "quiet")], "\n\n".join(filter(None, inside)))


def decision(record: Record, action: Action, with_result: bool = True) -> None:
    """One decided action: what, who, when, its outcome, and the change if there was one."""
    schema = None if record.kind == "question" else action.schema
    said = wording.decided(record)
    has_outcome = record.kind == "tool" or (record.kind == "delivery" and record.goes_on)
    outcome = f" · {outcome_name(record.outcome)}" if has_outcome else ""
    what = stored(record.description) if record.kind == "question" else ""
    returned = _result(record.result or "", record.outcome) if with_result else ""
    result = _readable(returned)
    args = stored(action.excess or "") or (
        fields.readable(record.approved_args or record.args, schema) if record.args else ""
    )
    text.fold(
        [
            (f"{_MARKS[record.decision]} {_short(what) or stored(action.title)}", "strong"),
            (f" · {said}{outcome}", "plain"),
        ],
        "\n\n".join(filter(None, [what, args, result if len(result) > _SHORT else ""])),
    )
    if record.edited_args is not None:
        draw_changes(fields.changes(record.args, record.edited_args, schema))
    if record.kind == "plan" and record.approved_args:
        gates.draw_plan(record.approved_args)
    if record.message is not None:
        text.write(_message(record))
    if record.starts:
        again = ngettext(
            "It paused {count} time, and started again from its beginning.",
            "It paused {count} times, and started again from its beginning each time.",
            record.starts - 1,
        )
        text.write(again, "quiet")
    if returned and record.kind != "uncertain":
        text.write(_short(returned), "quiet" if record.outcome == "succeeded" else "problem")


def _message(record: Record) -> str:
    message = record.message if isinstance(record.message, str) else fields.readable(record.message)
    if record.identity == "rule" or (record.kind == "uncertain" and message == HAPPENED):
        message = stored(message)
    if record.decision == "reject":
        return _("Reason: {message}", message=message)
    if record.kind in ("plan", "delivery"):
        return _("Feedback: {message}", message=message)
    return _("Answer: {message}", message=message)


def _result(result: str, outcome: str) -> str:
    """Where the tool gave no result, the desk wrote one."""
    return stored(result) if outcome in ("unknown", "not_run") else result


def _files(thread_id: str, entry: Entry) -> None:
    for number, name in enumerate(entry.details.get("files", [])):
        path = PurePosixPath(name)
        kind = _FILE_KINDS.get(path.suffix) or path.parent.name.removesuffix("s") or path.name
        form = _FILE_FORMATS.get(path.suffix)
        if form:
            words = _("Download as {format}", format=form)
        else:
            words = _(_OPEN[kind]) if kind in _OPEN else _("Open the {kind}", kind=kind)
        text.link(words, routes.file_url(thread_id, entry.id, number))


def _readable(result: str) -> str:
    """A tool that returns data has it shown as labelled lines, and not as JSON."""
    data = structured(result)
    return result if data is None or limits.excess(data) else fields.readable(data)


def _short(result: str) -> str:
    """Return the result as one line, which leaves out its empty fields."""
    data = structured(result)
    if isinstance(data, dict):
        data = {
            key: value for key, value in data.items() if value not in (None, "", [], {})
        } or data
    whole = result if data is None or limits.excess(data) else fields.readable(data)
    line = " · ".join(part.strip() for part in whole.splitlines() if part.strip())
    return line if len(line) <= _SHORT else line[: _SHORT - 1] + "…"
