"""Shows what an action will do. Everything is parsed, and nothing is run or fetched."""

from hitl.explain.previews.model import (
    CodePreview,
    DiffLine,
    EarlierCall,
    FilePreview,
    Kind,
    MarkdownPreview,
    MessagePreview,
    Preview,
    Step,
    StepsPreview,
    TablePreview,
)
from hitl.explain.previews.recognition import previews

__all__ = [
    "CodePreview",
    "DiffLine",
    "EarlierCall",
    "FilePreview",
    "Kind",
    "MarkdownPreview",
    "MessagePreview",
    "Preview",
    "Step",
    "StepsPreview",
    "TablePreview",
    "previews",
]
