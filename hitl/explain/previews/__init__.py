"""Shows what an action will do. Everything is parsed, and nothing is run or fetched."""

from hitl.explain.previews.model import (
    CodePreview,
    DiffLine,
    EarlierCall,
    Effect,
    FilePreview,
    Kind,
    MarkdownPreview,
    MessagePreview,
    Preview,
    Step,
    StepsPreview,
    TablePreview,
    gravest,
)
from hitl.explain.previews.recognition import previews

__all__ = [
    "CodePreview",
    "DiffLine",
    "EarlierCall",
    "Effect",
    "FilePreview",
    "Kind",
    "MarkdownPreview",
    "MessagePreview",
    "Preview",
    "Step",
    "StepsPreview",
    "TablePreview",
    "gravest",
    "previews",
]
