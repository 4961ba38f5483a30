"""What the pages may import, and that every style sheet is used."""

import ast
import graphlib
import re
from pathlib import Path

from hitl.ui import assets

UI = Path(assets.__file__).parent


def module_name(path):
    return ".".join(path.relative_to(UI.parents[1]).with_suffix("").parts).removesuffix(".__init__")


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                name = f"{node.module}.{alias.name}"
                yield name if name in FILES or node.module == "streamlit" else node.module


FILES = {module_name(path): path for path in UI.rglob("*.py")}
IMPORTS = {name: set(imported_by(path)) for name, path in FILES.items()}


def imports_matching(pattern, within="hitl.ui"):
    modules = [module for module in IMPORTS if module.startswith(within)]
    return [(one, name) for one in modules for name in IMPORTS[one] if re.match(pattern, name)]


def test_no_modules_import_each_other_in_a_cycle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) >= set(FILES)


def test_the_pages_import_neither_the_store_nor_a_connector():
    assert imports_matching(r"hitl\.(db|connectors)|lang(graph|chain)|sqlalchemy") == []


def test_no_module_imports_a_private_part_of_streamlit():
    assert imports_matching(r"streamlit\.") == []


def test_the_card_imports_no_page():
    pages = r"hitl\.ui\.(app|auth|chat|inbox|audit|admin|lab)"
    for part in ("review", "form", "wording", "text"):
        assert imports_matching(pages, within=f"hitl.ui.{part}") == []


def test_every_style_sheet_has_a_place_in_the_order():
    found = [path.relative_to(UI).as_posix() for path in UI.rglob("*.css")]
    assert sorted(found) == sorted(assets.STYLE_SHEETS)


def test_no_style_makes_the_browser_restyle_the_whole_page_at_each_change():
    """It would if `:has` on one of the page's outer elements chose the style of those inside."""
    outer = re.compile(r'(\.stApp|"stMain\w*"\]):has\([^)]*\) [^{]')
    assert [name for name in assets.STYLE_SHEETS if outer.search(assets.read(name))] == []
