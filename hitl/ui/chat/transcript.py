"""Draws a conversation: messages as a chat, and each call or decision as one line."""

import json
from itertools import takewhile, zip_longest
from pathlib import PurePosixPath

import streamlit as st

from hitl import forms
from hitl.desk.rows import Entry, Line, Record, Thread
from hitl.domain import events, limits
from hitl.domain.review import StoredAction
from hitl.domain.values import structured, title_of
from hitl.forms.hidden import reveal
from hitl.i18n import N_, _, ngettext
from hitl.reviews.draft import HAPPENED, only_asks
from hitl.ui import text, wording
from hitl.ui.app import routes
from hitl.ui.form import draw_changes
from hitl.ui.review import gates

_OUTCOMES = {
    "queued": N_("Not started yet"),
    "started": N_("Running…"),
    "released": N_("Paused"),
    "succeeded": N_("Done"),
    "failed": N_("Failed"),
    "not_run": N_("Not run"),
    "unknown": N_("May have happened"),
}
# With these outcomes, the text in place of a result is the desk's own.
_NO_RESULT = ("unknown", "not_run")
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
_LINE_LENGTH = 200
# Results that the checklist, a reply or a decision shows.
_SHOWN_ELSEWHERE = {"updates_todos", "in_reply", "in_decision"}
# Lines that may stand below the reply that ends their turn.
_BESIDE_THE_TURN = {*_SHOWN_ELSEWHERE, "todos", "download", "steps", "progress"}


def draw_lines(thread: Thread, lines: list[Line]) -> None:
    """Draw the last lines of a conversation."""
    thread_id, finished = thread.id, thread.status == "idle"
    turn: list[Line] = []
    # A report that follows its delivery would push the downloads out of view.
    delivered = [x for x in lines[-2:-1] if x.record and x.record.kind == "delivery" and x.call]
    lines = [line for n, line in enumerate(lines) if not _is_settled_doubt(line, lines[:n])]
    for line, following in zip_longest(lines, lines[1:]):
        # A turn that has ended after a failure was tried again, so the failure's advice is past.
        is_failure = line.entry.role == "error" and "detail" in line.entry.details
        if retried := is_failure and finished and not following:
            inside = filter(None, [line.entry.show(), line.entry.details["detail"]])
            text.fold([(_("An earlier try failed."), "quiet")], "\n\n".join(inside))
        else:
            draw_line(thread_id, line, last=following is None, files_later=line in delivered)
        turn = [] if line.entry.role == "user" else turn
        turn += [] if retried else [line]
        turn_ends = following.entry.role == "user" if following else finished
        if turn_ends and not thread.is_outside and (note := _silence(turn)):
            with st.container(key=f"hitl-line-no-reply-{line.entry.id}"):
                text.write(note, "quiet")
    for line in delivered:
        with st.container(horizontal=True):
            _draw_files(thread_id, line.call or line.entry)


def _silence(turn: list[Line]) -> str:
    """Return the note for a turn that ends on neither a reply nor a word from the desk."""
    steps = [line for line in turn if not line.entry.details.keys() & _BESIDE_THE_TURN]
    if not steps or _is_reply(last := steps[-1].entry) or last.role == "error":
        return ""
    if last.role == "decision" and not steps[-1].record:  # such as who stopped it
        return ""
    if any(_is_reply(line.entry) for line in steps):
        return _("The assistant ended here, without a further reply.")
    return _("The assistant ended without a reply.")


def _is_reply(entry: Entry) -> bool:
    said = entry.text.strip() or entry.details.keys() - {"reasoning", "speaker", "in_state"}
    return entry.role == "assistant" and bool(said)


def _is_settled_doubt(note: Line, before: list[Line]) -> bool:
    """Return whether a line says that a stopped call may have happened, and it has since ended."""
    if note.entry.role != "error" or not (event := note.entry.event):
        return False
    turn = list(takewhile(lambda line: line.entry.role != "user", reversed(before)))
    calls = [(x.entry.details.get("name", ""), x.entry.details.get("state")) for x in turn]
    calls += [(x.action.name, x.record.outcome) for x in turn if x.record and x.action]
    outcomes = {outcome for name, outcome in calls if title_of(name) == event.params.get("action")}
    return event.code == "call_stopped" and bool(outcomes) and "unknown" not in outcomes


def outcome_name(outcome: str) -> str:
    """Return what became of a call, in a word or two."""
    return _(_OUTCOMES[outcome])


def draw_line(thread_id: str, line: Line, *, last: bool = False, files_later: bool = False) -> None:
    """Draw one line of a transcript. Only the `last` line shows an error as current."""
    entry = line.entry
    if entry.role == "user":
        with st.chat_message("user", avatar=text.PERSON):
            text.write(entry.text)
            if attached := entry.details.get("attached"):
                text.write(_("Attached: {names}", names=wording.listed(attached)), "quiet")
            for sentence in entry.details.get("left_out", []):
                text.write(events.show(events.from_json(sentence) or ""), "problem")
    elif entry.role == "assistant":
        with st.chat_message("assistant", avatar=text.ASSISTANT):
            _draw_reply(entry)
    elif entry.role == "error":
        _draw_error(entry, last)
    elif not entry.details.keys() & _SHOWN_ELSEWHERE:
        with st.container(key=f"hitl-line-{entry.id}", gap="xxsmall"):
            if line.record and line.action:
                replied = bool(line.call and line.call.details.get("replied"))
                draw_decision(line.record, line.action, with_result=not replied)
            elif "todos" in entry.details:
                _draw_checklist(entry.details["todos"])
            elif "download" in entry.details:
                words = _("Download {name}", name=reveal(entry.text.lstrip("/")))
                text.link(words, routes.download_url(thread_id, entry.id))
            elif "steps" in entry.details:
                gates.draw_progress(entry)
            elif reports := entry.details.get("progress"):
                summary = _one_line(entry.text)
                whole = "\n".join(reports)
                text.fold([(summary, "quiet")], "" if whole == summary else whole)
            elif entry.role == "tool":
                _draw_call(entry)
            else:
                text.write(entry.show(), "quiet")
            _draw_media(line.call or entry)
            if not files_later:
                _draw_files(thread_id, line.call or entry)


def _draw_reply(entry: Entry) -> None:
    if speaker := entry.details.get("speaker"):
        text.write(wording.title(speaker), "quiet")
    if thoughts := entry.details.get("reasoning"):
        text.fold([(_("Reasoning"), "quiet")], "\n\n".join(thoughts))
    if label := entry.details.get("result"):
        text.write(label, "strong")
    if "output" in entry.details:
        output = entry.details["output"]
        text.write(entry.text if limits.excess(output) else forms.readable(output))
    elif "notice" in entry.details:
        text.write(entry.show(), "problem")
    elif structured(entry.text) is not None:
        text.fold([(_one_line(entry.text), "quiet")], _readable(entry.text))
    elif entry.text.strip():
        text.prose(entry.text)
    if written := entry.details.get("json"):
        text.fold([(_("Technical details"), "quiet")], written)
    _draw_media(entry)
    _draw_citations(entry.details.get("citations", []))
    for call in entry.details.get("broken", []):
        sentence = (
            _("It also tried “{action}”, but wrote it wrongly, so that did not run.")
            if entry.text
            else _("It tried “{action}”, but wrote it wrongly, so that did not run.")
        )
        text.fold([(sentence.format(action=wording.title(call["name"])), "quiet")], call["args"])


def _draw_citations(citations: list[dict[str, str]]) -> None:
    quotes: dict[str, list[str]] = {}
    for cited in citations:
        source = " · ".join(dict.fromkeys(cited[key] for key in ("title", "url") if key in cited))
        quotes.setdefault(source or _("A document"), []).append(cited.get("cited_text", ""))
    for source, quoted in quotes.items():
        summary = _("Source: {source}", source=source)
        text.fold([(summary, "quiet")], "\n\n".join(filter(None, quoted)))


def _draw_checklist(todos: list[dict[str, str]]) -> None:
    done = sum(todo["status"] == "completed" for todo in todos)
    text.write(_("To-do list: {done} of {total} done", done=done, total=len(todos)), "strong")
    for todo in todos:
        state = _(_TODO_STATES.get(todo["status"], todo["status"]))
        text.spans([(f"{state} · ", "quiet"), (todo["content"], "plain")])


def _draw_media(entry: Entry) -> None:
    for picture in entry.details.get("pictures", []):
        text.picture(picture)
    for what in entry.details.get("unshown", []):
        name = events.show(events.from_json(what) or "")
        text.write(_("{what} is not shown.", what=name), "quiet")
    for block in entry.details.get("other", []):
        text.fold([(wording.title(block["kind"]), "quiet")], forms.readable(block["data"]))


def _draw_error(entry: Entry, last: bool) -> None:
    with st.container(key=f"hitl-line-{entry.id}", gap="xxsmall"):
        text.write(entry.show(), "problem" if last else "quiet")
        if detail := entry.details.get("detail"):
            text.fold([(_("Technical details"), "quiet")], detail)


def _draw_call(entry: Entry) -> None:
    state = entry.details["state"]
    outcome = "" if state == "succeeded" else f" · {outcome_name(state)}"
    result = entry.show() if state in _NO_RESULT else entry.text
    result = "" if entry.details.get("replied") else result
    args = entry.details.get("args")
    inside = [forms.readable(args) if args and not limits.excess(args) else "", _readable(result)]
    summary = wording.title(entry.details["name"]) + outcome
    if names := entry.details.get("handed_to"):
        titles = [wording.title(name) for name in names.split(", ")]
        inside.insert(0, summary)
        summary = _("Handed over to {names}", names=wording.listed(titles))
    elif entry.details.get("hosted") and args:  # what it found is for the model, and is long
        summary = _("{label}: ", label=summary) + _one_line(json.dumps(args))
    elif result:
        summary = _("{label}: ", label=summary) + _one_line(result)
    text.fold([(summary, "quiet")], "\n\n".join(filter(None, inside)))


def draw_decision(record: Record, action: StoredAction, with_result: bool = True) -> None:
    """Draw a decided action: what, who, when, its outcome, and the change if there was one."""
    schema = None if record.kind == "question" else action.schema
    sentence = wording.decided(record)
    outcome = f" · {outcome_name(record.outcome)}" if _has_outcome(record, action) else ""
    asked = record.show("description") if record.kind == "question" else ""
    what = _question(record, action)
    returned = record.result or ""
    if record.outcome in _NO_RESULT:
        returned = record.show("result")
    returned = returned if with_result else ""
    result = _readable(returned)
    args = events.show(action.over_limit or "") or (
        forms.readable(record.approved_args or record.args, schema) if record.args else ""
    )
    text.fold(
        [
            (
                f"{_MARKS[record.decision]} {_one_line(what) or wording.title(action.name)}",
                "strong",
            ),
            (f" · {sentence}{outcome}", "plain"),
        ],
        "\n\n".join(filter(None, [asked, args, result if len(result) > _LINE_LENGTH else ""])),
    )
    if record.edited_args is not None:
        draw_changes(forms.changes(record.args, record.edited_args, schema))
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
        text.write(_one_line(returned), "quiet" if record.outcome == "succeeded" else "problem")


def _question(record: Record, action: StoredAction) -> str:
    """Return what an answered action asked, with the details that tell it from others like it."""
    asked = record.show("description")
    if record.kind == "question":
        details = {name: value for name, value in record.args.items() if value != asked}
        return f"{asked}\n{_one_line(json.dumps(details))}" if details else asked
    if record.kind == "tool" and (only_asks(action) or record.decision == "respond"):
        question = record.args.get("question")
        if isinstance(question, str):
            return question
    if only_asks(action) and action.description_event != events.Event("left_call"):
        return _one_line(json.dumps(record.args)) if record.args else text.without_marks(asked)
    return ""


def _has_outcome(record: Record, action: StoredAction) -> bool:
    """Return whether something could have run. That is not so where only an answer was wanted."""
    if record.decision == "respond" and only_asks(action):
        return False
    return record.kind == "tool" or (record.kind == "delivery" and record.goes_on)


def _message(record: Record) -> str:
    message = record.message if isinstance(record.message, str) else forms.readable(record.message)
    if record.identity == "rule" or (record.kind == "uncertain" and message == HAPPENED):
        message = record.show("message")
    if record.decision == "reject":
        return _("Reason: {message}", message=message)
    if record.kind in ("plan", "delivery"):
        return _("Feedback: {message}", message=message)
    return _("Answer: {message}", message=message)


def _draw_files(thread_id: str, entry: Entry) -> None:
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
    """Return a result that is JSON as labelled lines, and any other as it is."""
    data = structured(result)
    return result if data is None or limits.excess(data) else forms.readable(data)


def _one_line(result: str) -> str:
    """Return the result as one line, which leaves out its empty fields."""
    data = structured(result)
    if isinstance(data, dict):
        filled = {key: value for key, value in data.items() if value not in (None, "", [], {})}
        data = filled or data
    whole = result if data is None or limits.excess(data) else forms.readable(data)
    line = " · ".join(part.strip() for part in whole.splitlines() if part.strip())
    return line if len(line) <= _LINE_LENGTH else line[: _LINE_LENGTH - 1] + "…"
