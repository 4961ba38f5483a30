"""The language in which to answer a request that is in none of an agent's forms."""

import re
from collections.abc import Sequence

from langchain_core.messages import BaseMessage


def of_request(messages: Sequence[BaseMessage]) -> str:
    """Return the language of the page that sent the latest request, or Chinese if most of it is."""
    request = next((one for one in reversed(messages) if one.type == "human"), None)
    if request is None:
        return "en"
    # Chinese has no spaces, so two characters stand for a word.
    words = len(re.findall("[A-Za-z][!-~]*", request.text))
    if len(re.findall("[一-鿿]", request.text)) > 2 * words:
        return "zh_Hans"
    return str(request.response_metadata.get("language", "en"))
