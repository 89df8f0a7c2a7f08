"""A new user's first hour: an empty home, a real install, and only the README."""

import json
import sys
from pathlib import Path

import pytest

from support.installs import UV, call, install
from support.manual import PAGES, ROOT, follow, furnish
from support.repos import git

pytestmark = pytest.mark.install

PYTHONS = {"oldest": Path(sys.executable).resolve(), "newest": ROOT / ".ci/python/bin/python"}


@pytest.mark.parametrize(
    ("python", "source", "extras"),
    [
        ("oldest", "wheel", ""),
        ("oldest", "git", "[all]"),
        ("newest", "git", ""),
        ("newest", "wheel", "[all]"),
    ],
)
def test_the_readme_works_after_an_install(python, source, extras):
    assert UV, "this needs uv"
    assert PYTHONS[python].exists(), "this needs the Python that .ci/run installs"
    furnish(home := Path.home())
    follow(PAGES[0], home, home, install(home, PYTHONS[python], source, extras))
    assert "A note of run" in git(home / "remote.git", "show", "HEAD:memory/journal.md")

    call("mdmem", "demo")
    for target in ("github", "systemd", "cron", "claude"):
        call("mdmem", "-C", "assistant", "schedule", "export", target)
    call("mdmem", "-C", "assistant", "connect", "opencode")
    broken = call("mdmem", "-C", "assistant", "run", "daily", "--command", "true", "--json", code=1)
    run = json.loads(broken.stdout)["id"]
    assert "memory/journal.md" in call("mdmem", "-C", "assistant", "runs", run).stdout

    site = call(
        "mdmem", "-C", "mdmem-demo", "ui", "--export", home / "site", code=0 if extras else 2
    )
    assert (home / "site/style.css").exists() if extras else "mdmem[ui]" in site.stderr
    if extras:
        modules = (
            "mdmem.mcp.server, mdmem.memory_tool, mdmem.agent.loop, mdmem.schedule.temporal.worker"
        )
        call(home / "tools/mdmem/bin/python", "-c", f"import {modules}")
