"""Judges an action's effect from its previews, its name, its description and its arguments."""

import re
from collections.abc import Iterator, Sequence

from hitl.explain.arguments import Argument, word_set, words_of
from hitl.explain.explanation import Effect, Preview, gravest
from hitl.i18n import N_, _

_VERBS: dict[Effect, frozenset[str]] = {
    "deletes": word_set(
        "delete remove drop destroy erase purge wipe truncate clear rm rmdir unlink discard trash "
        "uninstall prune expunge flush"
    ),
    "sends": word_set("send forward publish notify invite broadcast share submit upload deliver"),
    "changes": word_set(
        "create add insert update edit modify change set write save put patch replace rename move "
        "copy append cancel reset revoke grant assign enable disable mark merge deploy install "
        "restart stop start terminate kill approve reject archive restore upsert reserve buy sell "
        "pay withdraw register subscribe unsubscribe reschedule overwrite apply close increment "
        "decrement unlock suspend activate deactivate consume pop dequeue acknowledge push mkdir"
    ),
}
# These are as often nouns, so they count only where a verb is expected.
_LEADING_VERBS: dict[Effect, frozenset[str]] = {
    "sends": word_set("email mail post reply message tweet sms comment"),
    "changes": word_set(
        "book order refund charge transfer schedule draft record issue commit exchange return "
        "place make lock block deposit purchase upgrade import"
    ),
    "reads": word_set(
        "get read list search find look lookup fetch show view describe count retrieve inspect "
        "calculate ls glob grep"
    ),
}
# Words that may stand before the verb, to say whose tool it is.
_SERVICES = word_set(
    "mcp api web github gitlab slack gmail google drive calendar jira notion linear stripe crm "
    "salesforce db database sql fs file files tavily"
)
# A tool with such a name does what its statement or command says, and no more.
_RUNNERS = word_set(
    "run execute exec query sql shell bash sh terminal command cmd select postgres postgresql pg "
    "mysql sqlite snowflake bigquery duckdb"
)
# A tool such as `get_lock` or `get_refund` may change something, although its verb only reads.
_TAKEN = word_set("next new lock lease token refund loan sale ride")
_FACTS = word_set("status details info")
_OPERATIONS = word_set("action operation op method mode verb")
# An argument of this name lets a tool do more than its name says.
_OPEN_ENDED = word_set(
    "command cmd script code sql statement mutation output out outfile destination dest env "
    "environment stdin"
)
_STATEMENT = re.compile(r"\b(mutation|insert|update|delete|drop|merge|create|set)\b", re.IGNORECASE)
# A name tells a reader as much as it tells the desk, so the other effects have no sentence.
_SUMMARIES: dict[Effect, str] = {
    "deletes": N_("This appears to delete something."),
    "unknown": N_("The desk cannot tell what this does."),
}


def effect_of(
    name: str, description: str, values: Sequence[Argument], previews: Sequence[Preview]
) -> tuple[Effect, str]:
    """Return the gravest effect of the action's parts, and a sentence if there is one to say."""
    parsed = [preview for preview in previews if preview.effect]
    parts: list[Effect] = [preview.effect for preview in parsed if preview.effect]
    named = named_effect(name)
    # A name that says nothing leaves a parsed change as it is, but makes a parsed read doubtful.
    if not parsed or named != "unknown" or (gravest(parts) == "reads" and not _is_runner(name)):
        parts.append(named)
    others = [v for v in values if not any(v.path[: len(p.path)] == p.path for p in parsed)]
    asked = [effect for value in others for effect in _asked_for(value)]
    if asked and parts == ["unknown"] and not parsed:  # a tool such as `manage(action="delete")`
        parts = []
    effect = gravest(parts + asked)
    if effect == "reads" and (
        any(map(_is_open_ended, others)) or (not parsed and _mentions_change(description))
    ):
        effect = "unknown"
    said = " ".join(p.summary for p in parsed if p.summary)
    if said and any(preview.effect == effect for preview in parsed):
        return effect, said
    return effect, _(_SUMMARIES.get(effect, ""))


def named_effect(name: str) -> Effect:
    """Return the effect that a tool's name implies."""
    words = list(words_of(re.split(r"__|[.:/]", name)[-1]))
    while len(words) > 1 and words[0] in _SERVICES:
        del words[0]
    clauses = [part.split() for part in re.split(r"\b(?:and|or|then)\b", " ".join(words))]
    effects = [_clause_effect(clause) for clause in clauses]
    # A verb in the prefix counts too, as in `delete.search_results`.
    if gravest(effects) == "reads" and any(map(_verb, words_of(name))):
        return "unknown"
    return gravest(effects)


def _clause_effect(words: list[str]) -> Effect:
    leading = [effect for effect, verbs in _LEADING_VERBS.items() if verbs.intersection(words[:1])]
    if leading == ["reads"]:
        # To list one thing may be to offer it, as in `list_property`.
        many = any(word.endswith("s") or word.startswith(("dir", "folder")) for word in words[1:])
        doubtful = words[-1] in _TAKEN or "next" in words or (words[0] == "list" and not many)
        return "unknown" if doubtful else "reads"
    if verbs := [effect for word in words if (effect := _verb(word))]:
        return gravest(verbs)
    # In `order_status` and `email_search` the first word is a noun after all.
    is_noun = len(words) > 1 and words[-1] in _LEADING_VERBS["reads"] | _FACTS
    return gravest([] if is_noun else leading)


def _verb(word: str) -> Effect | None:
    return next((effect for effect, verbs in _VERBS.items() if word in verbs), None)


def _is_runner(name: str) -> bool:
    words = words_of(re.split(r"__|[.:/]", name)[-1])
    return bool(words) and (
        words[0] in _RUNNERS | _SERVICES or words[-1] in ("sql", "shell", "bash")
    )


def _asked_for(argument: Argument) -> Iterator[Effect]:
    """Yield the effect of a switch such as `delete_after=True`, or of `action="delete"`."""
    if argument.value is True and argument.words and (effect := _verb(argument.words[0])):
        yield effect
    is_operation = isinstance(argument.value, str) and argument.key.lower() in _OPERATIONS
    if is_operation and (effect := named_effect(argument.value)) not in ("reads", "unknown"):
        yield effect


def _is_open_ended(argument: Argument) -> bool:
    """Return whether this argument could make a tool that seems to read do something else."""
    if argument.value in ("", False) or not (words := argument.words):
        return False
    if argument.key.lower() in _OPERATIONS - {"mode"}:
        return named_effect(str(argument.value)) != "reads"
    if "query" in words:
        return bool(_STATEMENT.search(str(argument.value)))
    if words[0] == "start" or argument.key == "destination":  # of a period, or of a journey
        return argument.value is True or "/" in str(argument.value)
    starts = {words[0], *words_of(str(argument.path[0]))[:1]}  # its own name's, and its group's
    return bool(starts & _OPEN_ENDED) or _verb(words[0]) is not None


def _mentions_change(description: str) -> bool:
    words = re.findall(r"[a-z]+", description[:2000].lower())
    return any(_verb(word) or _verb(word.removesuffix("s")) for word in words)
