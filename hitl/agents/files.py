"""Saves what a tool made, as a file that the page can offer to open."""

from langchain_core.tools import ToolException

from hitl.domain import filenames
from hitl.i18n import _
from hitl.settings import Settings


def save(settings: Settings, folder: str, suffix: str, content: bytes, title: str = "") -> str:
    """Write a new file, and return its path relative to `settings.files_dir`."""
    name = f"{folder}/{filenames.unique(title, suffix)}"
    path = settings.files_dir / name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        said = _("Nothing could be saved in {folder}: {cause}.")
        raise ToolException(said.format(folder=folder, cause=_(str(error.strerror)))) from error
    return name
