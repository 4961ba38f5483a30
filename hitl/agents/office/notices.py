"""The tool that records a notice."""

from langchain_core.tools import BaseTool
from pydantic import BaseModel, Field

import hitl
from hitl.agents import files
from hitl.agents.office import results
from hitl.agents.office.forms import LongText, Result, tool_for
from hitl.i18n import N_
from hitl.settings import Settings


class NoticeForm(BaseModel):
    text: LongText = Field(title=N_("Text"), description=N_("The notice, word for word."))


def draft_notice(settings: Settings) -> BaseTool:
    """The tool. Each notice is a file under `notices/` that holds exactly its text."""

    @tool_for(NoticeForm)
    def draft_notice(text: str) -> Result:
        """Records a notice for the office."""
        hitl.require_approval()
        file = files.save(settings, "notices", ".txt", text.encode())
        return results.NOTICE_RECORDED.say(), {"files": [file]}

    return draft_notice
