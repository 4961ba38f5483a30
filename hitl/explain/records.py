"""Finds the record behind each id of an action, and the arguments that differ from it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from hitl.domain.review import StoredAction
from hitl.domain.values import title_of
from hitl.explain.arguments import Argument, word_set, words_of
from hitl.explain.evidence import Statement
from hitl.explain.explanation import Change, Record
from hitl.forms.hidden import reveal
from hitl.forms.masking import MASK
from hitl.forms.shape import Path
from hitl.forms.wording import exact_text, readable

_ID_WORDS = word_set("id uuid guid key number no ref reference code sku")
# These words stand in the names of tools and lists, and do not say what kind of thing is meant.
_FILLERS = word_set("by for detail info information data result item record row hit value")
_MOST_RECORDS = 60  # of one action
_MOST_CHOICES = 50


@dataclass(frozen=True)
class _Found:
    """An object with the sought id, or the whole result of a look-up of that id."""

    call: Statement
    data: Any
    key: str  # the field that holds the id, or the argument that it was looked up by
    heading: str = ""  # the key of the list that it is in
    parent: dict[str, Any] | None = None
    peers: Any = None  # that list, or the object that has its records by their ids
    is_lookup: bool = False


def records_of(
    tool: str, values: Sequence[Argument], statements: Iterable[Statement]
) -> list[Record]:
    """Return the records behind the values of a call of `tool`, in the order of the values."""
    calls = [one for one in statements if one.origin == "tool" and one.succeeded][::-1]
    given = {_text(one.value) for one in values if one.role}
    records: list[Record] = []
    for one in values if calls else ():
        may_be_id = len(str(one.value)) <= 100 and not isinstance(one.value, bool)
        if one.role in ("id", "email", "account"):
            for identifier in one.identifiers:
                records += _records(tool, one, identifier, calls, given)
        elif may_be_id and not (one.role or one.key.endswith("s")):
            records += _records(tool, one, exact_text(one.value), calls, given)
        if len(records) >= _MOST_RECORDS:
            break
    return records


def changes_of(args: Mapping[str, Any], records: Sequence[Record]) -> list[Change]:
    """Return the arguments beside an id that differ from the same field of its record."""
    compared: dict[Path, Change] = {}
    for record in records:
        *above, key = record.path
        if above and is_part_of_another(record, records):
            continue  # as a gift card is of its owner's record: its balance is no payment's amount
        if record.is_certain and isinstance(record.data, dict) and isinstance(key, str):
            holder: Any = args
            for step in above:
                holder = holder[step]
            others = {name: value for name, value in holder.items() if name not in (key, "id")}
            for change in _beside(tuple(above), others, record.data):
                compared.setdefault(change.path, change)
    return [
        one
        for one in compared.values()
        if MASK not in str(one.after) and _differs(one.before, one.after)
    ]


def is_part_of_another(record: Record, records: Iterable[Record]) -> bool:
    """Return whether the record's parent is among the records."""
    parent = (record.parent or {}).items()
    wholes = (one.data.items() for one in records if parent and isinstance(one.data, dict))
    return any(len(whole) == len(parent) + 1 and parent <= whole for whole in wholes)


def narrowed(before: Any, after: Any) -> Any:
    """Return a record's field without the parts that the argument says nothing about."""
    if isinstance(before, dict) and isinstance(after, dict) and before.keys() & after.keys():
        return {key: narrowed(before[key], item) for key, item in after.items() if key in before}
    if isinstance(before, list) and isinstance(after, list) and after:
        return [narrowed(item, after[min(n, len(after) - 1)]) for n, item in enumerate(before)]
    return before


def record_line(action: StoredAction) -> str:
    """Return a short line on the record behind an action's first id, or "" if there is none."""
    data = next(iter(action.records.values()), "")
    if isinstance(data, dict):
        given = [value for key, value in action.args.items() if data.get(key, value) == value]
        data = {key: value for key, value in data.items() if value not in given}
    return line_of(data, longest=120)


def line_of(data: Any, skip: str = "", longest: int = 300) -> str:
    """Return a record on one line, in its own order and without the value `skip`.

    Plain values come first, then those of its groups, then how the items of its lists begin.
    """
    if isinstance(data, dict):
        shown = {
            title_of(key): value
            for key, value in data.items()
            if value not in (None, "", [], {}) and not (skip and _text(value) == _text(skip))
        }
        keys = sorted(shown, key=lambda key: _bulk(shown[key]))
        text = " · ".join(f"{key}: {_brief(shown[key])}" for key in keys)
    else:
        text = _brief(data) if isinstance(data, list) else reveal(" ".join(data[:1000].split()))
    return text if len(text) <= longest else text[: longest - 1].rstrip(" ·") + "…"


def _bulk(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 2 if any(isinstance(item, dict | list) for item in _parts(value)) else 1


def _parts(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else [value]


def _brief(value: Any) -> str:
    if _bulk(value) == 2:
        width = 4 if len(value) <= 2 else 1
        starts = (
            [cell for cell in _parts(item) if not _bulk(cell)][:width] for item in _parts(value)[:8]
        )
        return f"({len(value)}) " + "; ".join(map(_brief, starts)) + "; …" * (len(value) > 8)
    if isinstance(value, dict):
        pairs = (f"{title_of(key).lower()} {_brief(item)}" for key, item in value.items())
        return ", ".join(islice(pairs, 12)) + ", …" * (len(value) > 12)
    if isinstance(value, list):
        return ", ".join(map(_brief, value[:12])) + ", …" * (len(value) > 12)
    text = " ".join(readable(value[:200] if isinstance(value, str) else value).split())
    return text if len(text) <= 80 else text[:79] + "…"


def _differs(before: Any, after: Any) -> bool:
    if isinstance(before, dict) and isinstance(after, dict):
        return any(key not in before or _differs(before[key], after[key]) for key in after)
    if isinstance(before, list) and isinstance(after, list):
        return len(before) != len(after) or any(map(_differs, before, after))
    return exact_text(before) != exact_text(after)


def _beside(above: Path, args: Mapping[str, Any], record: dict[str, Any]) -> Iterator[Change]:
    """Pair arguments with the record's fields. Either side may keep them in a group."""
    groups = [group for group in record.values() if isinstance(group, dict)]
    for name, value in args.items():
        holders = [record] if name in record else [group for group in groups if name in group]
        if len(holders) == 1 and value is not None:
            if isinstance(before := holders[0][name], dict) == isinstance(value, dict):
                yield Change((*above, name), before, value)
        elif isinstance(value, dict):
            yield from _beside((*above, name), value, record)


def _records(
    tool: str, argument: Argument, identifier: str, calls: list[Statement], given: set[str]
) -> list[Record]:
    """Return the one record that is meant, or each tool's if nothing says which that is."""
    sought = _text(identifier)
    is_common = is_small_number(sought)
    kinds = kinds_in(argument.key) or kinds_in(tool)[1:]
    rated = [
        (fit, found)
        for call in calls
        for found in _found_in(call, sought)
        if (fit := _fit(found, kinds, is_common)) >= 0
        and (argument.role or kinds[-1:] == _place(found)[-1:])
    ]
    if not rated:
        return []
    # A tool whose name does not say that it reads counts only for want of any other.
    rated = [
        (f, one) for f, one in rated if not one.is_lookup or one.call.effect == "reads"
    ] or rated
    best = max(fit for fit, _found in rated)

    def preference(found: _Found) -> tuple[int, bool]:
        # Of two records of one flight, the one for the date beside the id is meant.
        fields = {**found.call.args, **(found.data if isinstance(found.data, dict) else {})}
        beside = argument.siblings if len(argument.path) > 2 else {}
        conflicts = sum(_differs(fields[k], v) for k, v in beside.items() if k in fields)
        parent = found.parent or {}
        return conflicts, _text(parent.get(_own_key(parent, "", found.call.name))) not in given

    latest: dict[Any, _Found] = {}
    for found in sorted((found for fit, found in rated if fit == best), key=preference):
        own_kind = () if found.is_lookup else kinds_in(found.key)
        latest.setdefault(best == 2 or own_kind or found.call.name, _renewed(found, calls))
    is_certain = len(latest) == 1 and not (is_common and best == 0 and kinds)
    can_choose = is_certain and identifier == exact_text(argument.value)
    return [
        Record(
            argument.path,
            found.call.name,
            found.data,
            id=identifier,
            asked=found.call.args,
            parent=found.parent,
            choices=_choices(found) if can_choose else {},
            is_certain=is_certain,
        )
        for found in latest.values()
    ]


def _renewed(found: _Found, calls: list[Statement]) -> _Found:
    """Return a look-up's record as the latest call with that id gave it, such as a change to it."""
    if not (found.is_lookup and isinstance(found.data, dict)):
        return found
    for call in calls:
        has_fields = isinstance(call.data, dict) and call.data.keys() == found.data.keys()
        if has_fields and call.args.get(found.key) == found.call.args[found.key]:
            return replace(found, call=call, data=call.data)
    return found


def _fit(found: _Found, kinds: tuple[str, ...], is_common: bool) -> int:
    """Rate by its names whether this is a thing of the wanted kind: from -1 (no) to 2 (yes)."""
    own, place = kinds_in(found.key), _place(found)
    if is_common and own and kinds and not {*own} & {*kinds}:
        return -1
    if kinds and (kinds[-1:] == place[-1:] or (kinds[-1:] == own[-1:] and not found.is_lookup)):
        return 2
    if {*kinds} & {*own, *place}:
        return 1 if is_common or found.is_lookup else 2
    return 0


def is_small_number(identifier: str) -> bool:
    """Return whether things of every kind may have this id, as they have 1, 2 and 3."""
    return identifier.isdigit() and len(identifier) < 4


def _place(found: _Found) -> tuple[str, ...]:
    return kinds_in(found.heading) or kinds_in(found.call.name)


def kinds_in(name: str) -> tuple[str, ...]:
    """Return the words of a name that may say what kind of thing it is about, in the singular."""
    words = [
        f"{word[:-3]}y" if word.endswith("ies") else word.removesuffix("s")
        for word in words_of(name)
    ]
    named = tuple(word for word in words if word not in _ID_WORDS)
    # An `item_id` is an item's, though "items" may head a list of anything.
    return named if len(named) < len(words) else tuple(w for w in named if w not in _FILLERS)


def _found_in(call: Statement, sought: str) -> list[_Found]:
    found = []
    if sought and sought in call.lowered and call.data is not None:
        found = list(_objects(_Found(call, call.data, ""), sought))
    if sought in call.asked and not any(one.data is call.data for one in found):
        keys = [key for key, value in call.args.items() if _text(value) == sought]
        if keys and call.looks_up(keys[0]):
            whole = call.text if call.data is None else call.data
            found.append(_Found(call, whole, keys[0], is_lookup=True))
    return found


def _objects(at: _Found, sought: str) -> Iterator[_Found]:
    """Yield the objects within `at.data` that have this id, as their own field or as their key."""
    if isinstance(at.data, list):
        for item in at.data:
            if isinstance(item, dict | list):
                yield from _objects(replace(at, data=item, peers=at.data), sought)
        return
    own = _own_key(at.data, at.heading, at.call.name)
    # A thing may have a number or a key beside its id, as an issue has.
    keys = [key for key in (own, "number", "key", "sku") if _text(at.data.get(key)) == sought]
    if keys and len(at.data) > 1:
        yield replace(at, key=keys[0])
    is_map = all(isinstance(item, dict) for item in at.data.values())
    for name, item in at.data.items():
        if not (item and isinstance(item, dict | list)):
            continue
        if isinstance(item, dict) and _text(name) == sought:
            key = next((key for key, value in item.items() if _text(value) == sought), "")
            yield replace(at, data=item, key=key, peers=at.data if is_map else None)
        elif sought in str(item).lower():
            is_record = not is_map and (own or kinds_in(name))
            rest = {key: value for key, value in at.data.items() if key != name}
            parent = rest if is_record and rest else at.parent
            yield from _objects(_Found(at.call, item, "", name, parent), sought)


def _own_key(fields: dict[str, Any], heading: str, tool: str) -> str:
    """Return the field with an object's own id, and not that of a thing which it refers to."""
    scalars = [key for key, value in fields.items() if isinstance(value, str | int | float)]
    ids = [key for key in scalars if _ID_WORDS.intersection(words_of(key)[-1:])]
    place = {word.removesuffix("s") for word in words_of(heading or tool)}
    plain = [key for key in ids if words_of(key) in (("id",), ("uuid",))]
    named = [key for key in ids if place.intersection(kinds_in(key)[-1:])]
    if heading and len(fields) <= 2 and not plain and heading.lower()[-1] != "s":
        return ""  # a mere pair, as in a history of payments, is an entry about that id
    is_first = bool(scalars) and scalars[0] == next(iter(fields))
    likely = ids if len(ids) == 1 and not kinds_in(heading) else scalars[: int(is_first)]
    return next(iter([*plain, *named, *likely]), "")


def _choices(found: _Found) -> dict[str, Any]:
    """Return the records of the list that this one is in, by their ids, if there are others."""
    if isinstance(found.peers, dict):
        choices = found.peers
    else:
        objects = [one for one in found.peers or [] if isinstance(one, dict)]
        choices = {exact_text(one[found.key]): one for one in objects if one.get(found.key)}
    return choices if 1 < len(choices) <= _MOST_CHOICES else {}


def _text(value: Any) -> str:
    return (
        exact_text(value).strip().lower().lstrip("#")
        if isinstance(value, str | int | float)
        else ""
    )
