import pytest

from hitl.cli import main


@pytest.fixture
def hitl(database, capsysbinary):
    """Runs a command, on the test's database unless it is `away`. Returns status and output."""

    def run(*args, away=False):
        status = main([*map(str, args), *([] if away else ["--database", database])])
        printed = capsysbinary.readouterr()
        return status, (printed.out + printed.err).decode()

    return run
