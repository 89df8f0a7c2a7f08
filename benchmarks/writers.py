"""One writer of `parallel.py`: python writers.py METHOD FOLDER NAME COUNT

It waits for a line on stdin, then prints `ok SECONDS` or `refused SECONDS` for each write.
"""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from bench import LOG, STATE

Write = Callable[[str], object]


def body(word: str) -> str:
    """Like real entries, each shares lines with the others."""
    return f"### Idea\n{word}\n### Decision\nHOLD"


def mdmem_append(folder: Path) -> Write:
    from mdmem import Memory

    memory = Memory.open(folder)
    return lambda word: memory.append(LOG, body(word), title="Research")


def mdmem_count(folder: Path) -> Write:
    from mdmem import Memory

    memory = Memory.open(folder)

    def add_one(word: str) -> None:
        with memory.edit(STATE) as file:
            file.text = _plus_one(file.text)

    return add_one


def _plus_one(text: str) -> str:
    return re.sub(r"\d+", lambda number: str(int(number[0]) + 1), text)


def _with_git(folder: Path, path: str, change: Callable[[str, str], str]) -> Write:
    """As prompts do it: change, commit, then pull with rebase and push, up to five times."""

    def git(*args: str) -> bool:
        return not subprocess.run(["git", *args], cwd=folder, capture_output=True).returncode

    has_remote = git("remote", "get-url", "origin")

    def write(word: str) -> None:
        if has_remote:
            git("pull", "--rebase")
        (folder / path).write_text(change((folder / path).read_text(), word))
        if not git("commit", "-qam", word):
            raise RuntimeError("the commit failed")
        if has_remote and not any(git("pull", "--rebase") and git("push") for _ in range(5)):
            git("rebase", "--abort")
            git("reset", "--hard", "origin/main")  # The next run starts in a fresh clone.
            raise RuntimeError("the push failed")

    return write


def git_append(folder: Path) -> Write:
    return _with_git(folder, LOG, lambda text, word: f"{text}\n## 2026-01-05\n{body(word)}\n")


def git_count(folder: Path) -> Write:
    return _with_git(folder, STATE, lambda text, word: _plus_one(text))


def peer_append(folder: Path) -> Write:
    import asyncio

    from basic_memory.mcp.tools import edit_note

    loop = asyncio.new_event_loop()

    def write(word: str) -> None:
        content = f"\n## 2026-01-05\n{body(word)}\n"
        call = edit_note(
            identifier="log", operation="append", content=content, output_format="json"
        )
        result = loop.run_until_complete(call)
        if not isinstance(result, dict) or result.get("error"):
            raise RuntimeError(result)

    return write


def main(method: str, folder: str, name: str, count: str) -> None:
    write = globals()[method](Path(folder))
    print("ready", flush=True)
    sys.stdin.readline()
    for number in range(int(count)):
        started, outcome = time.perf_counter(), "ok"
        try:
            write(f"{name}n{number}")
        except Exception:
            outcome = "refused"
        print(outcome, time.perf_counter() - started, flush=True)
    os._exit(0)  # The peer leaves threads running.


if __name__ == "__main__":
    main(*sys.argv[1:])
