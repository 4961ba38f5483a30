"""YAML with JSON's types: a date, `no`, `12:30` and `00420` are text, quoted or not."""

import math
import re
from typing import Any

import yaml

from hitl.textfiles import LineError, line_at

_TAG = "tag:yaml.org,2002:"
_WHOLE = r"-?(?:0|[1-9][0-9]*)"
_PLAIN = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": _WHOLE,
    "float": rf"{_WHOLE}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012 (as PyYAML declares it)


class _Dumper(yaml.SafeDumper):
    """A dumper that quotes each text which any YAML reader would take for another type."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # Only escapes bring YAML's other line breaks back unchanged.
    style = '"' if re.search("[\r\x85\u2028\u2029]", text) else "|" if "\n" in text else None
    return dumper.represent_scalar(f"{_TAG}str", text, style)


_Dumper.add_representer(str, _represent_text)
for _name, _pattern in _PLAIN.items():
    for _side in (_Loader, _Dumper):
        _side.add_implicit_resolver(_TAG + _name, re.compile(rf"(?:{_pattern})\Z"), None)


def dump(value: Any) -> str:
    """Return readable YAML: keys keep their order, no line is folded, and Chinese is unescaped."""
    return yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=math.inf)


def parse(text: str) -> yaml.Node:
    """Return the root node of a YAML text."""
    # A block of text at the very end must not depend on whether the editor ends the last line.
    text += "" if text.endswith("\n") else "\n"
    try:
        root: yaml.Node | None = yaml.compose(text, _Loader)
    except yaml.reader.ReaderError as error:
        line = line_at(text, error.position)
        raise LineError(line, "it has a control character. Remove it") from None
    except yaml.MarkedYAMLError as error:
        # The context is where an unclosed quote or bracket began, which may be far above.
        began = (
            f" {error.context} from line {error.context_mark.line + 1}"
            if error.context_mark
            else ""
        )
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise LineError(line, f"it is not valid YAML ({error.problem}{began})") from None
    if root is None:
        raise LineError(1, "the file is empty")
    return root


def line_of(node: yaml.Node) -> int:
    """Return the line on which the node starts."""
    return int(node.start_mark.line) + 1


def pairs(node: yaml.Node, what: str) -> dict[str, tuple[int, yaml.Node]]:
    """Return, for each key of a mapping, the key's line and the value's node."""
    if not isinstance(node, yaml.MappingNode):
        cause = f"{what} must be lines of “name: value”, with a plain colon and a plain space"
        raise LineError(line_of(node), cause)
    found = {}
    for key, item in node.value:
        if (name := text_of(key)) in found:
            raise LineError(line_of(key), f"“{name}” is there twice")
        found[name] = (line_of(key), item)
    return found


def items(node: yaml.Node) -> list[yaml.Node]:
    """Return the nodes of a list that is not empty."""
    if not isinstance(node, yaml.SequenceNode) or not node.value:
        raise LineError(line_of(node), "the steps must be a list, each item after “- ”")
    return list(node.value)


def text_of(node: yaml.Node) -> str:
    """Return a scalar as it was typed, even if it looks like a number."""
    if not isinstance(node, yaml.ScalarNode):
        raise LineError(line_of(node), "this must be text. Put it in quotes")
    return str(node.value)


def value_of(node: yaml.Node) -> Any:
    """Return the node as a JSON value."""
    if isinstance(node, yaml.MappingNode):
        return {name: value_of(item) for name, (_, item) in pairs(node, "it").items()}
    if isinstance(node, yaml.SequenceNode):
        return [value_of(item) for item in node.value]
    kind, text = node.tag.removeprefix(_TAG), node.value
    if kind == "str":
        return text
    if kind not in _PLAIN or not re.fullmatch(_PLAIN[kind], text):
        raise LineError(line_of(node), "a scenario takes no “!” tags. Put the text in quotes")
    if kind in ("int", "float"):
        return int(text) if kind == "int" else float(text)
    return text.lower() == "true" if kind == "bool" else None
