"""The Chinese for a report's places and notes. The index serves every job, so it holds English."""

from hitl.agents import results
from hitl.agents.results import Sentence

_PLACES = [
    Sentence("page {number}", "第 {number} 页"),
    Sentence("paragraph {number}", "第 {number} 段"),
    Sentence("row {number}", "第 {number} 行"),
    Sentence("footnote {number}", "脚注 {number}"),
    Sentence("endnote {number}", "尾注 {number}"),
    Sentence("start", "开头"),
]
_NOTES = [
    Sentence("{name} cannot be read: {cause}.", "无法读取 {name}：{cause}。"),
    Sentence("The folder {name} cannot be opened: {cause}.", "无法打开文件夹 {name}：{cause}。"),
    Sentence("{name} cannot be opened: {cause}.", "无法打开 {name}：{cause}。"),
    Sentence(
        "{name} has scanned or blank pages, which were skipped: {pages}.",
        "{name} 的第 {pages} 页是扫描页或空白页，已跳过。",
    ),
    Sentence(
        "And {count} more. {name} in the data folder names them all.",
        "另有 {count} 个，完整列表见数据目录中的 {name}。",
    ),
    Sentence("The search server gave no usable answer.", "搜索服务器没有给出可用的回答。"),
    Sentence("These search engines did not answer: {names}.", "这些搜索引擎没有响应：{names}。"),
    Sentence(
        "line {number} is not text in a known encoding, so save the file as UTF-8",
        "第 {number} 行不是已知编码的文本，请把文件另存为 UTF-8",
    ),
    Sentence(
        "it is in the old Word format, so save it as .docx", "它是旧版 Word 格式，请另存为 .docx"
    ),
    Sentence(
        "it is not a PDF, Word, Markdown, text, HTML or CSV file",
        "它不是 PDF、Word、Markdown、文本、HTML 或 CSV 文件",
    ),
    Sentence("it is larger than {size} MB", "文件超过 {size} MB"),
    Sentence("it is empty", "文件是空的"),
    Sentence(
        "it is damaged, or it is not really a {suffix} file", "文件已损坏，或者并不是 {suffix} 文件"
    ),
    Sentence("it has no text", "其中没有文字"),
    Sentence("it has no text, so it is probably a scan", "其中没有文字，可能是扫描件"),
    Sentence("it is protected by a password", "文件有密码保护"),
    Sentence("it has more than {count} pages", "文件超过 {count} 页"),
    Sentence("it holds more than {count} characters", "文件超过 {count} 个字符"),
    Sentence("it unpacks to far more than a document would", "解压后远大于正常的文档"),
    Sentence("it is nested too deeply", "嵌套层数过多"),
    Sentence("a quote in row {number} is never closed", "第 {number} 行的引号没有闭合"),
    Sentence(
        "row {number} has an unclosed quote or a very long cell",
        "第 {number} 行有未闭合的引号或过长的单元格",
    ),
    *results.SYSTEM_ERRORS,
]


def place(text: str) -> str:
    """Return a place such as "page 3" in Chinese. A document's own heading is kept."""
    numbered = text.partition(" ")[2].isdigit()
    return results.in_chinese(text, _PLACES) if numbered or text == "start" else text


def note(text: str) -> str:
    """Return a note about the sources in Chinese."""
    return results.in_chinese(text, _NOTES)
