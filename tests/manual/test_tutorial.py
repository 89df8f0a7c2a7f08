"""The tutorial and the README's first screen show what mdmem really prints."""

import re
import subprocess
import sys
from pathlib import Path

from support.manual import ROOT, blocks, program
from support.repos import Clone, cli

NOW = "2026-03-10T08:00Z"
VARIES = r"(\b[0-9a-f]{12}\b|(?<= in )[0-9a-f]{7}\b|(?<=read: )[\d,]+|…\n)"


def as_pattern(shown, ids):
    """Lets ids, commits and counts of tokens vary, and `…` stand for any lines."""

    def piece(number, text):
        if number % 2 == 0 or text in ids:
            return re.escape(ids.get(text, text))
        is_new_id = len(text) == 12 and text not in seen and not seen.add(text)
        return f"(?P<x{text}>\\w+)" if is_new_id else ".*?" if text == "…\n" else r"[\w,]+"

    seen = set()
    return "".join(piece(*each) for each in enumerate(re.split(VARIES, shown)))


def test_each_step_prints_what_the_tutorial_shows(monkeypatch):
    monkeypatch.setenv("MDMEM_NOW", NOW)
    program((folder := Path.home()) / "bin/mdmem", sys.executable, "-m", "mdmem")
    steps = re.findall(
        r"(?ms)^```(sh|text)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text("utf-8")
    )
    ids, printed = {}, ""
    for language, text in steps:
        if language == "sh":
            script = "".join(ids.get(each, each) for each in re.split(VARIES, text))
            argv = ["bash", "-c", f"exec 2>&1; {script}"]
            printed = subprocess.run(argv, cwd=folder, stdout=subprocess.PIPE, text=True).stdout
            folder = Path.home() / "tutorial"
        else:
            found = re.fullmatch(as_pattern(text, ids), printed, re.DOTALL)
            assert found, printed
            ids |= {name[1:]: value for name, value in found.groupdict().items()}
    assert len(ids) == 6


def test_the_readmes_prompt_is_made_from_its_memory(tmp_path, monkeypatch):
    monkeypatch.setenv("MDMEM_NOW", NOW)
    [entry], [shown] = (blocks(ROOT / "README.md", each) for each in ("markdown", "text"))
    cli("init", tmp_path / "new")
    (repo := Clone(tmp_path / "new")).commit({"memory/journal.md": entry})
    assert re.search(as_pattern(shown.rstrip(), {}), repo.memory.prompt("daily"), re.DOTALL)
