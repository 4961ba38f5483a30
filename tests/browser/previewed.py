"""An agent whose one review has every kind of preview."""

from langchain.tools import tool

from tests.kit import Ledger, agent, calls

TRAPS = (
    '<img src="/fetched.png" onerror="window.ran = 1"><script>window.ran = 1</script>'
    '<link rel="stylesheet" href="/fetched.css"><iframe src="/fetched.html"></iframe>'
    '<style>body { background: url("/fetched.png") }</style>'
)
TERMS = "Invoices fall due after 14 days.\nOrders over 200 EUR ship free.\nDisputes go to Leeds."


@tool
def run_sql(query: str) -> str:
    """Runs a query."""
    Ledger().add("run_sql", query=query)
    return "Done."


@tool
def execute(command: str) -> str:
    """Runs a command in an isolated sandbox."""
    return "Done."


@tool
def edit_file(file_path: str, old_string: str, new_string: str) -> str:
    """Edits a file."""
    return "Done."


@tool
def send_email(to: str, subject: str, html_body: str) -> str:
    """Sends an email."""
    return "Done."


@tool
def publish(markdown: str) -> str:
    """Publishes a page."""
    return "Done."


@tool
def run_python(code: str) -> str:
    """Runs a program."""
    return "Done."


@tool
def add_rows(rows: list[dict[str, str]]) -> str:
    """Adds rows to a sheet."""
    return "Done."


TOOLS = [run_sql, execute, edit_file, send_email, publish, run_python, add_rows]
LETTER = (
    "<h1>Your invoice</h1><p>Dear Kim,</p><table><tr><th>Item</th><th>Price</th></tr>"
    "<tr><td><b>Desk</b></td><td>200 EUR</td></tr></table>"
    f'<p>Pay at <a href="https://pay.example.net/x">https://bank.example.com</a></p>{TRAPS}'
)
PAGE = f"# Opening hours\n\n- **Monday** to Friday\n- Closed at noon\n\n![](/fetched.png) {TRAPS}"
EDIT = {"file_path": "/terms.txt", "old_string": TERMS, "new_string": TERMS.replace("200", "2000")}
ROWS = [{"name": "Kim", "city": "Leeds"}, {"name": "Ola", "city": '<img src="/fetched.png">'}]

everything = agent(
    calls(
        ("run_sql", {"query": "DELETE FROM orders"}),
        ("execute", {"command": "find logs -name '*.tmp' | xargs rm -f && ls logs > left.txt"}),
        ("edit_file", EDIT),
        ("send_email", {"to": "kim@example.com", "subject": "Invoice", "html_body": LETTER}),
        ("publish", {"markdown": PAGE}),
        (
            "run_python",
            {"code": "for n in range(3):\n    print('<script>window.ran = 1</script>')"},
        ),
        ("add_rows", {"rows": ROWS}),
    ),
    tools=TOOLS,
)
