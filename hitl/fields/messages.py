"""What to tell a person about a broken schema keyword. Each fits one line on a phone."""

from typing import Any

from hitl.fields.wording import readable

REQUIRED = "This is required."
UNKNOWN_KEY = "There is no such field. Remove it."
NOT_ALLOWED = "This value is not allowed here."

_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "yes or no",
    "array": "a list",
    "object": "a group of fields",
}
_FORMATS = {
    "date": "Enter a date like 2030-12-31.",
    "time": "Enter a time like 14:30:00.",
    "date-time": "Enter it like 2030-12-31T14:30:00.",
}
_TEMPLATES = {
    "minimum": "Must be at least {}.",
    "maximum": "Must be at most {}.",
    "exclusiveMinimum": "Must be more than {}.",
    "exclusiveMaximum": "Must be less than {}.",
    "multipleOf": "Must be a multiple of {}.",
    "minLength": "Use at least {} character{s}.",
    "maxLength": "Use at most {} character{s}.",
    "minItems": "Needs at least {} item{s}.",
    "maxItems": "Takes at most {} item{s}.",
    "minProperties": "Fill in at least {} field{s}.",
    "maxProperties": "Fill in at most {} field{s}.",
    "uniqueItems": "Each item must be different.",
    "contains": "A required item is missing.",
    "pattern": "Must match the pattern {}",
    "const": "Must be {}.",
}
_OPTIONS_LISTED = 8


def message_for(keyword: str, expected: Any) -> str:
    if keyword == "type":
        names = expected if isinstance(expected, list) else [expected]
        words = [word for name, word in _TYPES.items() if name in names]
        return f"Must be {' or '.join(words) or 'left empty'}."
    if keyword == "enum" and isinstance(expected, list):
        if len(expected) > _OPTIONS_LISTED:
            return "Choose one of the listed options."
        return f"Choose one of: {', '.join(map(readable, expected))}."
    if keyword == "format":
        return _FORMATS.get(expected, NOT_ALLOWED)
    if (keyword, expected) == ("minLength", 1):
        return "This cannot be empty."
    if keyword in _TEMPLATES:
        return _TEMPLATES[keyword].format(readable(expected), s="" if expected == 1 else "s")
    return NOT_ALLOWED
