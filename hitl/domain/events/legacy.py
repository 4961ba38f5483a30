"""Translates rows that have no code, which the first release stored as English sentences.

The sentences below are that release's. Never change them, and add none: new text is an `Event`.
"""

import functools
import re

from hitl.i18n import N_, _, language

_SENTENCES = (
    N_("{name} is left out: a message takes {most} MB of files at most."),
    N_("{name} is left out: it is empty."),
    N_("nested more than {most} levels deep"),
    N_("too large: a whole number in it has more than 19 digits"),
    N_("larger than {most} MB"),
    N_("{sentence} approved “{action}”."),
    N_("{sentence} edited and approved “{action}”."),
    N_("{sentence} rejected “{action}”."),
    N_("{sentence} answered “{action}”."),
    N_("{sentence} asked for changes to “{action}”."),
    N_("{sentence} repeated “{action}”."),
    N_("{sentence} confirmed “{action}”."),
    N_("{sentence} gave up on “{action}”."),
    N_("Rule “{rule}”"),
    N_("{sentence} passed this on to {role}."),
    N_("Deadline of “{rule}”"),
    N_("Nobody decided in time."),
    N_("{name} approved this."),
    N_("{name} edited and approved this."),
    N_("{name} decided this."),
    N_("{sentence} It needs one more approval."),
    N_("{sentence} It needs {number} more approvals."),
    N_("The rule “{rule}” does not allow it."),
    N_("Allowed for this conversation (switched on by {name})"),
    N_("Auto-accept plans (switched on by {name})"),
    N_("Approve lets this step run. Reject ends the turn."),
    N_("A picture"),
    N_("A picture at {address}"),
    N_("An attachment ({kind})"),
    N_("{sentence} stopped the assistant."),
    N_("Withdrawn. {sentence}"),
    N_("{sentence} So that review is withdrawn."),
    N_("The model did not accept its key. Ask whoever set this up to check it, then try again."),
    N_("The model has had too many requests. Wait a moment, then try again."),
    N_("The model took too long to answer. Try again."),
    N_("The model could not be reached. Try again in a moment."),
    N_("The model's service has a problem. Try again in a moment."),
    N_("The model's service does not know this model. Ask whoever set this up to check it."),
    N_(
        "The model refused this request. If a file was attached, it may not take that kind: start"
        " a new conversation without it."
    ),
    N_("This conversation is too long for the model. Start a new conversation."),
    N_("The model, or something else that it needs, took too long. Try again."),
    N_("The model, or something else that it needs, is out of reach. Try again."),
    N_("The model could not answer this. Try again, or send a new message."),
    N_("The assistant took too many steps without finishing. Try again to let it go on."),
    N_("The assistant ran into a problem and stopped. Try again, or send a new message."),
    N_("The assistant asks for {count} things at once; the most is {most}."),
    N_("It is {sentence}, which is too much to show."),
    N_("{done} of {total} steps done"),
    N_(
        "It had started when the assistant was broken off, and left no result. Check whether it "
        "happened before you choose."
    ),
    N_(
        "It was broken off while running, so it may or may not have happened. {name} gave up on it."
    ),
    N_("“{action}” does not run in a rehearsal. What should it give back?"),
    N_("{sentence} The decision was followed all the same."),
    N_("The assistant could not use that answer, so it asks again."),
    N_(
        "“{action}” failed, and may have had its effect all the same. It will not be repeated: "
        "Try again lets the assistant go on without it."
    ),
    N_("The assistant was changed while this waited, and no longer asks for it."),
    N_("The assistant was changed while this waited, and now asks for something different."),
    N_("The tool was changed while this waited, and may no longer heed the decision."),
    N_("It was broken off while running, so it may or may not have happened."),
    N_("The command line"),
)


def translated(text: str) -> str:
    """Return one of the release's sentences in the reader's language, or else the text itself."""
    for pattern, sentence in _patterns() if language() != "en" else []:
        if found := pattern.fullmatch(text):
            params = found.groupdict()
            if "sentence" in params:
                params["sentence"] = translated(params["sentence"])
            if "action" in params:
                params["action"] = _(params["action"])
            return _(sentence).format(**params)
    return text


@functools.cache
def _patterns() -> list[tuple[re.Pattern[str], str]]:
    """Return each sentence with its pattern. Those with the most fixed text come first."""
    ordered = sorted(_SENTENCES, key=lambda sentence: -len(re.sub(r"\{\w+\}", "", sentence)))
    return [
        (re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.+?)", re.escape(s)), re.DOTALL), s)
        for s in ordered
    ]
