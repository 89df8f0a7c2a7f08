"""The source stays easy to find one's way in."""

import ast
import graphlib
import re
from collections import Counter
from pathlib import Path

import grimp

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "src/mdmem"
MODULES = sorted(SOURCE.rglob("*.py"))


def test_no_folder_has_over_twenty_modules():
    counts = Counter(file.parent for file in MODULES if file.name != "__init__.py")
    assert [folder for folder, count in counts.items() if count > 20] == []


def test_no_two_public_classes_share_a_name():
    nodes = (node for file in MODULES for node in ast.parse(file.read_bytes()).body)
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1 and name[0] != "_"] == []


def test_there_is_no_import_cycle():
    graph = grimp.build_graph("mdmem", cache_dir=None)
    imports = {each: graph.find_modules_directly_imported_by(each) for each in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_the_architecture_page_names_each_package_and_no_missing_file():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    files = set(re.findall(r"`([\w/]+\.py)`", page)) - {"__init__.py"}
    assert [
        each for each in files if not (SOURCE / each).exists() and not (ROOT / each).exists()
    ] == []
    packages = [file.parent.name for file in SOURCE.glob("*/__init__.py")]
    assert [name for name in packages if f"`{name}/`" not in page] == []


def test_the_core_uses_no_harness_pack_or_broker_as_a_value():
    own = ("harness/adapters/", "harness_index.py", "trading/", "wiki/", "agent/", "testing/")
    claude_cloud = ("schedule/export/claude.py", "schedule/export/write.py", "cli/schedule.py")
    # A "wiki" link is a kind of markdown, and `adopt` has the flag --trading.
    others = ("document/markdown/links.py", "adopt/takeover.py")
    name = re.compile(r"(?i)\.?(builtin|claude|codex|gemini|alpaca|trading|wiki)(\.md)?")
    found = [
        (path, node.value)
        for file in MODULES
        if not (path := str(file.relative_to(SOURCE))).startswith((*own, *claude_cloud, *others))
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Constant) and name.fullmatch(str(node.value))
    ]
    assert found == []
