"""The built-in tools' results. A model reads them in English, and a person in their language."""

import re

from hitl import i18n
from hitl.i18n import N_, _

NOTICE_RECORDED = N_("Recorded the notice.")
EMAIL_SENT = N_("Sent the email “{subject}” to {to}.")
EMAIL_PARTLY_SENT = N_("The email “{subject}” went to {to}, but the mail server refused {refused}.")
EMAIL_IN_OUTBOX = N_(
    "Put the email “{subject}” to {to} in the outbox. It was not sent: no mail server is set up."
)
MEETING_SAVED = N_("Saved “{title}” as a calendar file: {day} at {start}, for {minutes} minutes.")
ORDER_FOUND = N_(
    "Sample order {order} ({item}) for {customer}: {paid} paid, {refunded} refunded, "
    "{left} can still be refunded."
)
NO_SUCH_ORDER = N_("There is no order {order}. The sample orders are {known}.")
REFUNDED = N_("Refunded {amount} on sample order {order}; {left} can still be refunded.")
REFUND_TOO_LARGE = N_(
    "Cannot refund {amount} on sample order {order}: only {left} of the {paid} paid is left."
)
CUSTOMER_DELETED = N_("Deleted sample customer {number}, {name}.")
NO_SUCH_CUSTOMER = N_("There is no customer “{customer}”. The sample customers are: {known}.")
FIELD_MISSING = N_("“{field}” is missing.")
FIELD_MALFORMED = N_("“{field}” is not in the right form. {hint}")
FIELD_INVALID = N_("“{field}” is not valid: {cause}.")

SEARCHED = N_("Search results: {count}.")
SEARCH_FAILED = N_("The search server gave no usable answer.")
ENGINES_FAILED = N_("These search engines did not answer: {names}.")
REPORT_SAVED = N_("Saved the report.")
REPORT_EMAILED = N_("Emailed it to {to}.")
REPORT_PARTLY_EMAILED = N_("Emailed it to {to}. The mail server refused {refused}.")
REPORT_IN_OUTBOX = N_(
    "The email to {to} is in the outbox. It was not sent: no mail server is set up."
)
_SYSTEM_ERRORS = [
    N_("Permission denied"),
    N_("No such file or directory"),
    N_("No space left on device"),
    N_("Read-only file system"),
    N_("Not a directory"),
    N_("File exists"),
]
# Parts of results, and the failures of sending and saving.
_OTHERS = [
    N_("Saved the report. {cause}"),
    N_("a deleted customer"),
    N_("it cannot be blank"),
    N_("it should be a number with at most two decimals"),
    N_("it should be greater than {limit}"),
    N_("it should be greater than or equal to {limit}"),
    N_("it should be less than or equal to {limit}"),
    N_("The sample records are not available: {cause}."),
    N_("The sample records belong to a newer version of Approval Desk."),
    N_("database is locked"),
    N_("file is not a database"),
    N_("There is no customer “{customer}”. The sample customers are: none."),
    N_("'{name}' cannot be the name of an attachment."),
    N_("Nothing could be saved in {folder}: {cause}."),
    N_("The email needs a recipient."),
    N_("'{address}' is not an email address."),
    N_("The subject must be a single line."),
    N_("The mail server refused the email (code {code})."),
    N_("The mail server refused {refused}."),
    N_(
        "The mail server stopped answering, so the email may or may not have been sent. "
        "Check before sending it again."
    ),
    N_("The email was not sent: {cause}."),
    N_("the mail server's certificate is not trusted ({detail})"),
    N_("the user name or password has a character outside ASCII, which cannot be sent"),
    N_("the mail server did not accept the user name and password"),
    N_("the mail server does not offer the secure connection or sign-in that the settings ask for"),
    N_("the mail server refused the connection (code {code})"),
    N_("the mail server could not be reached"),
]
_NAMED = [
    text for name, text in list(globals().items()) if name.isupper() and isinstance(text, str)
]
# Of two sentences that begin alike, the one with more words of its own was meant.
_SENTENCES = sorted(
    [*_NAMED, *_OTHERS, *_SYSTEM_ERRORS], key=lambda one: -len(re.sub(r"{\w+}", "", one))
)
_LONGEST = 4000  # Another tool's long result would be slow to compare.


def parse(sentence: str, text: str) -> dict[str, str] | None:
    """Return the values of the sentence's blanks, or None if the text is not this sentence."""
    pattern = re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.*?)", re.escape(sentence))
    match = re.fullmatch(pattern, text, re.DOTALL)
    return match.groupdict() if match else None


def translated(text: str) -> str:
    """Return a built-in tool's result in the reader's language, and any other text as it is."""
    for sentence in _SENTENCES if len(text) <= _LONGEST else ():
        if (values := parse(sentence, text)) is not None:
            for name in values.keys() & {"cause", "customer"}:
                values[name] = translated(values[name])
            for name in values.keys() & {"field", "hint", "item"}:
                values[name] = _(values[name])
            return _(sentence).format(**values)
    return text


def in_chinese(text: str) -> str:
    """Return a built-in tool's result in Chinese, whoever is reading."""
    with i18n.using("zh_Hans"):
        return translated(text)
