"""Lists the values in an action's arguments, and reads their names."""

import functools
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from hitl.domain.values import Schema, structured, title_of
from hitl.forms.masking import MASK
from hitl.forms.shape import Path, Shape
from hitl.forms.wording import exact_text


def word_set(text: str) -> frozenset[str]:
    """Return the words of a text that lists them between spaces."""
    return frozenset(text.split())


@functools.lru_cache(4096)
def words_of(name: str) -> tuple[str, ...]:
    """Return the words of a name in order, in lower case and without digits."""
    return tuple(re.findall(r"[^\W\d_]+", title_of(name[:200]).lower()))


def snake_case(name: str) -> str:
    """Return a name such as `oldText` or `old-text` as `old_text`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).lower()


def parts_of(name: str) -> set[str]:
    """Return the parts of a name in lower case. Unlike words, they keep their digits."""
    return set(snake_case(name).split("_")) - {""}


def first_text(args: Mapping[str, Any], names: str) -> str | None:
    """Return the key of the first of these arguments that holds a text."""
    keys = {snake_case(key): key for key, value in args.items() if isinstance(value, str)}
    return next((keys[name] for name in names.split() if name in keys), None)


# An "account" is a telephone or bank number, which people write with spaces and dashes.
Role = Literal["id", "email", "url", "account", "street"]

EMAIL = re.compile(r"[\w.+'%-]{1,64}@[\w-]+(?:\.[\w-]+)+")
UUID = re.compile(r"[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}", re.IGNORECASE)
_URL = re.compile(r"(https?://|www\.)[^\s/]+\S*", re.IGNORECASE)
_PHONE = re.compile(r"\+?[\d ().-]{7,25}")
_IBAN = re.compile(r"[A-Z]{2}\d\d(?: ?[A-Z\d]){11,30}")
_LOOKS_LIKE_ID = re.compile(
    r"#?(?=.*[A-Za-z])(?=(?:\D*\d){3})[\w-]{5,}"  # HAT110, gift_card_5634230 or a UUID
    r"|#?(?=.*\d)(?=.*[A-Z])[A-Z\d]{6,}"  # M05KNL
    r"|[A-Za-z]+_(?=.*\d)[A-Za-z\d]{3,}"  # ch_91x
)
_ID_AS_KEY = re.compile(r"[A-Za-z]+[_-]?(?=(?:\D*\d){5})[\w-]+")  # item_88213, but not address2
# The 8812 of projects/8812/tasks, or the cus_9f3K22 of /v1/customers/cus_9f3K22/refunds.
_ID_IN_RESOURCE = re.compile(
    r"(?<![^/])(?:accounts|customers|invoices|issues|orders|projects|tasks|tickets|users)"
    r"/((?:[a-z]+_)?[A-Za-z]*\d[\w-]*)(?![^/?])"
)
_MEASURE = re.compile(r"\d{4}-\d\d-\d\d.*|[\d.]+(x\d+|[A-Za-z]{1,3})|PT?\d\w*")
MOST_VALUES = 2000
LONGEST = 2000  # characters of an id, or of a list of addresses


_ID_WORDS = word_set("id uuid guid sku arn isbn pnr identifier username")
_NUMBER_WORDS = word_set("number no num nr ref reference code key")
_THINGS = word_set(
    "order invoice ticket customer account user issue booking reservation employee patient "
    "case claim contract shipment subscription transaction product vendor supplier payee "
    "acct txn card recipient owner assignee"
)
_CHINESE_ID = re.compile("(编号|[单账帐卡工]号)$")
# The model is meant to choose these values itself.
_CHOSEN = word_set("idempotency correlation trace nonce timezone zone locale")
# Under these words a number or a code counts or classifies.
_NOT_IDS = word_set(
    "page line row column step sequence sort status exit error country currency language region "
    "model version color colour format encoding algorithm size of max min period quarter cell "
    "range sheet standard"
)
_COMPOSED = word_set(
    "name title subject label tag text body content message description note comment summary "
    "query pattern command sql path file filename branch slug reason password string str"
)
_CONVENTIONAL = word_set("me primary default root all self current none null auto latest")
_RESOURCES = word_set("path endpoint route resource parent")
_PHONE_WORDS = word_set("phone telephone mobile tel fax msisdn")
_RECIPIENTS = word_set(
    "to cc bcc recipient payee beneficiary receiver vendor supplier iban destination channel"
)
_ACCOUNTS = word_set("account email address addresse phone number id name list user wallet")


@dataclass(frozen=True)
class Argument:
    """One text, number or boolean in an action's arguments."""

    path: Path
    value: Any
    shape: Shape
    key: str  # the nearest key above it
    label: str
    siblings: Mapping[str, Any]  # the object that has that key
    is_offered: bool = False  # whether the schema offers it, as a choice or as a default

    @property
    def words(self) -> tuple[str, ...]:
        return words_of(self.key)

    @cached_property
    def role(self) -> Role | None:
        """What the value identifies, or None if it is no id or address."""
        text = str(self.value).strip()
        if isinstance(self.value, bool) or not 0 < len(text) <= LONGEST or MASK in text:
            return None
        words = [word.removesuffix("s") for word in self.words] or [""]
        if isinstance(self.value, float):
            return "id" if words[-1] in _ID_WORDS and self.value.is_integer() else None
        if _URL.fullmatch(text):
            return "url"
        if "@" in text and _lists_emails(text, words[-1]):
            return "email"
        is_to_number = words == ["to"] and text.isdigit() and len(text) in (10, 11)
        is_phone = is_to_number or text.startswith("+") or _PHONE_WORDS.intersection(words)
        if _IBAN.fullmatch(text) or (is_phone and _PHONE.fullmatch(text)):
            return "account"
        has_digit = any(character.isdigit() for character in text)
        if _CHOSEN.intersection(self.words) or text.lower() in _CONVENTIONAL:
            return None
        if _names_id(self.key, words[-1]) or self.shape.get("format", str) == "uuid":
            return "id"
        if " " in text or "\n" in text:
            if words[-1] in _NUMBER_WORDS | {"account"} and _PHONE.fullmatch(text):
                return "account"
            return "street" if has_digit and {"address", "street"} & {*self.words} else None
        if UUID.fullmatch(text) and words[-1] not in _COMPOSED:
            return "id"
        if _NOT_IDS.intersection(self.words):
            return None
        if len(words) > 1 and words[-1] in _NUMBER_WORDS and re.fullmatch("[A-Z]{5,}", text):
            return "id"
        if words[-1] in _COMPOSED or not has_digit or _MEASURE.fullmatch(text):
            return None
        if self.key == "code" and not _LOOKS_LIKE_ID.fullmatch(text):
            return None  # a program
        # "users": 5 is a count, while "users": [5] lists ids.
        last = words[-1] if isinstance(self.path[-1], int) else "".join(self.words[-1:])
        named = last in _NUMBER_WORDS or last in _THINGS or last == "address"
        named = named or words[-2:] == ["payment", "method"]
        return "id" if named or _LOOKS_LIKE_ID.fullmatch(text) else None

    @property
    def identifiers(self) -> list[str]:
        """The ids or addresses in the value. One text may list several."""
        if self.role == "email":
            return EMAIL.findall(self.value)
        if self.role == "id":
            return comma_separated(exact_text(self.value))
        return [str(self.value).strip()] if self.role else []

    def recipients(self, *, is_payment: bool) -> list[str]:
        """Return who gets a message or a payment, if this field or its group names them."""
        group = [step for step in self.path if isinstance(step, str)][-2:]
        names = [self.key, "_".join(group)]
        if is_payment and self.key in ("account", "destination"):
            names.append("payee")
        return next(filter(None, (recipients(name, self.value) for name in names)), [])


def _lists_emails(text: str, last_word: str) -> bool:
    """Return whether a text is addresses, with at most a name for each, and not a sentence."""
    rest, count = EMAIL.subn("", text)
    words = re.findall(r"\w+", rest)
    most = 0 if last_word in _COMPOSED else 5 * count
    return bool(count) and len(words) <= most


def _names_id(key: str, last_word: str) -> bool:
    """Return whether a key is like `order_id`, `orderid` or `订单号`."""
    is_joined = last_word.endswith("id") and last_word[:-2] in _THINGS
    return last_word in _ID_WORDS or is_joined or bool(_CHINESE_ID.search(key))


def recipients(key: str, value: Any) -> list[str]:
    """Return who gets a message or a payment, if this field names them."""
    words = [word.removesuffix("s") if word != "address" else word for word in words_of(key)]
    if not isinstance(value, str | int) or isinstance(value, bool) or {"from", "reply"} & {*words}:
        return []
    text = str(value).strip()
    if not 0 < len(text) <= LONGEST or MASK in text:
        return []
    is_named = _RECIPIENTS.intersection(words) and words != ["destination"]  # that of a journey
    if is_named and {*words} <= _RECIPIENTS | _ACCOUNTS:
        return EMAIL.findall(text) or [text]
    return EMAIL.findall(text) if words[-1:] in (["email"], ["attendee"]) else []


def comma_separated(text: str) -> list[str]:
    """Return the parts of a text between its commas."""
    return [part.strip() for part in text.split(",") if part.strip()]


def arguments(args: Mapping[str, Any], schema: Schema | None) -> Iterator[Argument]:
    """Yield the values, the shallowest first, so that a long list cannot crowd out the others.

    This stops after `MOST_VALUES` values, of which lists and objects count too.
    """
    seen = 0
    waiting = deque([Argument((), args, Shape.of(schema or {}, args), "", "", args)])
    while waiting:
        outer = waiting.popleft()
        is_object = isinstance(outer.value, Mapping)
        for key, value in outer.value.items() if is_object else enumerate(outer.value):
            if (seen := seen + 1) > MOST_VALUES:
                return
            place = (outer.key, outer.label, outer.siblings)
            if is_object:
                place = (str(key), outer.shape.label(key), outer.value)
            shape = outer.shape.child(key, value)
            defaults = [shape.keywords.get("default"), *outer.shape.get("default", list)]
            is_offered = outer.is_offered or value in shape.options or value in defaults
            inner = Argument((*outer.path, key), value, shape, *place, is_offered)
            if isinstance(value, dict | list):
                waiting.append(inner)
            elif value is not None:
                yield inner


def embedded(values: Sequence[Argument]) -> Iterator[Argument]:
    """Yield the ids that are no values of their own, but in keys, API paths or JSON text."""
    keys: set[Path] = set()
    for one in values:
        for depth, key in enumerate(one.path[1:], 2):
            if _ID_AS_KEY.fullmatch(str(key)) and one.path[:depth] not in keys:
                keys.add(path := one.path[:depth])
                yield Argument(path, key, Shape({}, {}), "id", title_of(str(path[0])), {})
        is_short = isinstance(one.value, str) and len(one.value) <= LONGEST
        if is_short and one.words and one.words[-1] in _RESOURCES:
            ids = _ID_IN_RESOURCE.findall(one.value) if not one.role else []
            yield from (replace(one, value=text, key="id") for text in ids)
        if is_short and not _COMPOSED.intersection(one.words) - {"body"}:
            inner = arguments({one.key: structured(one.value)}, None)
            yield from (replace(each, path=one.path) for each in inner if each.role)


def scalars(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each text, number and boolean in a JSON value, with the nearest key above it."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from scalars(item, str(name))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from scalars(item, key)
    elif value is not None:
        yield key, value
