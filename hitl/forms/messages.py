"""The message for each schema keyword that a value can break. Each fits a line on a phone."""

from typing import Any

from hitl.forms.shape import Shape
from hitl.forms.wording import either, readable
from hitl.i18n import N_, _, ngettext

REQUIRED = N_("This is required.")
UNKNOWN_KEY = N_("There is no such field. Remove it.")
NOT_ALLOWED = N_("This value is not allowed here.")
EMAIL = N_("Enter an email address like kim@example.com.")
NUMBER = N_("Enter a number, like 12 or 12.5.")
_WRONG_FORM = N_("This is not written in the way that is needed.")

_TYPES = {
    "string": N_("text"),
    "integer": N_("a whole number"),
    "number": N_("a number"),
    "boolean": N_("yes or no"),
    "array": N_("a list"),
    "object": N_("a group of fields"),
}
_FORMATS = {
    "date": N_("Enter a date like 2030-12-31."),
    "time": N_("Enter a time like 14:30:00."),
    "date-time": N_("Enter it like 2030-12-31T14:30:00."),
}
_BY_PATTERN = {
    **_FORMATS,
    "time": N_("Enter a time like 14:30."),
    "email": EMAIL,
    "decimal": NUMBER,
}
_OPTIONS_LISTED = 8


def pattern_message(shape: Shape, text: str) -> str:
    """Return what to enter in place of a text that breaks a pattern, which is never quoted."""
    if not text:
        return _("This cannot be empty.")
    if shape.format in _BY_PATTERN:
        return _(_BY_PATTERN[shape.format])
    given = [*shape.get("examples", list), shape.get("example", str), shape.get("default", str)]
    if example := next((each for each in given if each and isinstance(each, str)), None):
        return _("Enter it like {example}.", example=readable(example))
    advice = shape.get("description", str).strip()
    is_plain = len(advice) <= 100 and not set(advice) & set("\\^$[]{}|*\n")
    return f"{_(_WRONG_FORM)} {_(advice)}" if advice and is_plain else _(_WRONG_FORM)


def from_validator(message: str) -> str:
    """Return the refusal of a tool's own validator as a sentence for a reviewer."""
    if "should match pattern" in message:
        return _(_WRONG_FORM)
    if "valid decimal" in message:
        return _(NUMBER)
    message = message.removeprefix("Assertion failed, ").replace("Input should", "This should")
    return message[:1].upper() + message[1:]


def message_for(keyword: str, expected: Any) -> str:
    if keyword == "type":
        names = expected if isinstance(expected, list) else [expected]
        words = [_(word) for name, word in _TYPES.items() if name in names]
        return (
            _("Must be {expected}.", expected=either(words)) if words else _("Must be left empty.")
        )
    if keyword == "enum" and isinstance(expected, list):
        if len(expected) > _OPTIONS_LISTED:
            return _("Choose one of the listed options.")
        return _("Choose one of: {options}.", options=", ".join(map(readable, expected)))
    if keyword == "format":
        return _(_FORMATS.get(expected, NOT_ALLOWED))
    if (keyword, expected) == ("minLength", 1):
        return _("This cannot be empty.")
    # A keyword such as `not` expects a schema, which no sentence quotes.
    is_schema = keyword != "const" and isinstance(expected, dict | list)
    return _limits(None if is_schema else expected).get(keyword) or _(NOT_ALLOWED)


def _limits(expected: Any) -> dict[str, str]:
    """Return the sentence for each keyword that sets a limit."""
    limit, count = readable(expected), 1 if expected == 1 else 2
    return {
        "minimum": _("Must be at least {limit}.", limit=limit),
        "maximum": _("Must be at most {limit}.", limit=limit),
        "exclusiveMinimum": _("Must be more than {limit}.", limit=limit),
        "exclusiveMaximum": _("Must be less than {limit}.", limit=limit),
        "multipleOf": _("Must be a multiple of {limit}.", limit=limit),
        "minLength": ngettext(
            "Use at least {limit} character.",
            "Use at least {limit} characters.",
            count,
            limit=limit,
        ),
        "maxLength": ngettext(
            "Use at most {limit} character.", "Use at most {limit} characters.", count, limit=limit
        ),
        "minItems": ngettext(
            "Needs at least {limit} item.", "Needs at least {limit} items.", count, limit=limit
        ),
        "maxItems": ngettext(
            "Takes at most {limit} item.", "Takes at most {limit} items.", count, limit=limit
        ),
        "minProperties": ngettext(
            "Fill in at least {limit} field.",
            "Fill in at least {limit} fields.",
            count,
            limit=limit,
        ),
        "maxProperties": ngettext(
            "Fill in at most {limit} field.", "Fill in at most {limit} fields.", count, limit=limit
        ),
        "uniqueItems": _("Each item must be different."),
        "contains": _("A required item is missing."),
        "const": _("Must be {expected}.", expected=limit),
    }
