"""Each page's examples, run in their order. The install tests follow the README."""

import sys
from pathlib import Path

import pytest

from mdmem.testing.model import ToolCall

from support.adopted import DESK
from support.manual import PAGES, ROOT, blocks, follow, furnish, program
from support.repos import Clone, cli
from support.tools import tool

WITH_EXAMPLES = [page for page in PAGES[1:] if blocks(page, "(?:sh|python)")]
for name in ("library.md", "tutorial.md"):  # These have tests of their own.
    WITH_EXAMPLES.remove(ROOT / "docs" / name)
# The template of the repo that a page's reader is in, where it is not the basic one.
WHERE = dict.fromkeys(("brokers", "connecting", "recall"), "trading") | dict.fromkeys(
    ("adopting", "mcp", "paper-trading", "python", "wiki")
)


@pytest.fixture
def home():
    furnish(Path.home())
    program(Path.home() / "bin/mdmem", sys.executable, "-m", "mdmem")
    return Path.home()


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_a_reader_can_follow_the_page(page, home, model, inbox, request, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-for-a-scripted-model")
    note = ToolCall("append", {"file": "memory/journal.md", "text": "A plan."})
    sugar = ToolCall(
        "memory", {"command": "create", "path": "/memories/tea.md", "file_text": "Plain."}
    )
    model.script = lambda prompt: [sugar if "no sugar" in prompt else note, "Done."]
    if page.stem == "connecting":  # The simulated broker has prices then.
        monkeypatch.setenv("MDMEM_NOW", "2012-03-13T12:00:00Z")
    if page.stem in ("adopting", "paper-trading"):
        request.getfixturevalue("alpaca")
    if page.stem == "git":
        (home / "bin/git-crypt").symlink_to(tool("git-crypt"))
    made = {"mcp": ("assistant", "basic"), "python": ("desk", "trading")}.get(page.stem)
    template = WHERE.get(page.stem, "basic")
    if found := made or (template and ("memory", template)):
        assert cli("init", home / found[0], "--template", found[1]).returncode == 0
        repo = Clone(home / found[0])
        repo.commit({"mdmem.toml": 'harness = "claude"\n' + repo.read("mdmem.toml")})
    follow(page, home, home / "memory" if template else home)


def test_after_leaving_the_memory_is_whole_without_mdmem(home):
    repo, log = Clone(home / "my-desk"), "memory/RESEARCH-LOG.md"
    repo.cli("adopt"), repo.cli("connect", "claude")
    run = repo.memory.run("pre-market", harness="claude")
    (leaving := home / "leaving.md").write_text(
        (ROOT / "docs/adopting.md").read_text("utf-8").partition("## Leaving")[2]
    )
    follow(leaving, home, repo.root)
    assert (repo.git("ls-files").split(), repo.status()) == (
        sorted([*DESK, "routines/pre-market.md"]),
        [],
    )
    assert [path for path in DESK if repo.read(path) != DESK[path]] == [log]
    assert repo.read(log).startswith(DESK[log])
    assert run.id in repo.read(log)
