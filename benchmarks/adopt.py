"""`adopt`, `rescue` and `check` on a desk with 500 branches, half of them stranded, and a 3 MB log.

Each of 500 days has an entry on a branch of its own. Every other one was merged into main.
"""

import datetime as dt
import json
import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench import MDMEM, call, print_header, print_row, scratch, seconds

LOG, STATE = "memory/RESEARCH-LOG.md", "memory/portfolio.md"
BRANCHES, SIZE = 500, 3_000_000
FIRST_DAY = dt.date(2022, 1, 1)


def entries(pick: random.Random) -> Iterator[str]:
    words = ["".join(pick.choices("aeioubdklmnprst", k=pick.randint(2, 9))) for _ in range(5000)]
    for number in range(10**6):
        ideas = "".join(f"- {' '.join(pick.choices(words, k=20))}\n" for _ in range(20))
        day = FIRST_DAY + dt.timedelta(number)
        yield f"\n## {day} — Research\nEntry {number}.\n### Ideas\n{ideas}### Decision\nHOLD\n"


def commit(
    ref: str,
    mark: int,
    parent: int | None,
    files: dict[str, str],
    message: str = "Run",
    time: int = 0,
) -> bytes:
    """For `git fast-import`."""
    text = (
        f"commit {ref}\nmark :{mark}\ncommitter B <b@example.com> {time or 1_700_000_000 + mark} "
        "+0000\n"
    )
    text += f"data {len(message)}\n{message}\n" + f"from :{parent}\n" * bool(parent)
    data = text.encode()
    for path, content in files.items():
        data += b"M 100644 inline %b\ndata %d\n%b\n" % (
            path.encode(),
            len(raw := content.encode()),
            raw,
        )
    return data


def create_desk(root: Path) -> int:
    """Gives the number of entries that were ever written."""
    call("git", "init", "-q", root)
    source, log, count = entries(random.Random(1)), "# Research Log\n", 0
    while len(log) < SIZE:
        log, count = log + next(source), count + 1
    with subprocess.Popen(
        ["git", "-C", root, "fast-import", "--quiet"], stdin=subprocess.PIPE
    ) as git:
        write, main = git.stdin.write, 1
        write(commit("refs/heads/main", main, None, {LOG: log, "routines/daily.md": "Research.\n"}))
        for number in range(2, BRANCHES + 2):
            files = {LOG: log + next(source), STATE: f"# Portfolio\n\nCash: {number}\n"}
            write(commit(f"refs/heads/claude/run-{number}", number, main, files))
            if number % 2:
                main, log = number, files[LOG]
        write(f"reset refs/heads/main\nfrom :{main}\n".encode())
    call("git", "reset", "-q", "--hard", cwd=root)
    return count + BRANCHES


def main() -> None:
    with scratch() as folder:
        count, desk = create_desk(folder / "origin"), folder / "desk"
        call("git", "clone", "-q", "--bare", folder / "origin", folder / "hub.git")
        call("git", "clone", "-q", folder / "hub.git", desk)
        print_header("Command", "Time", "Entries found", "Lines of progress")
        commands = [
            "adopt",
            "rescue",
            "rescue --history",
            "rescue --apply",
            "rescue",
            "check",
            "status",
        ]
        for command in commands:
            argv, done = [MDMEM, *command.split(), "--json"], []
            time = seconds(
                lambda a=argv, d=done: d.append(
                    subprocess.run(a, cwd=desk, capture_output=True, check=True)
                )
            )
            found = len(json.loads(done[0].stdout)["entries"]) if "rescue" in command else ""
            print_row(f"`{command}`", f"{time:.1f} s", found, done[0].stderr.count(b"reading"))
        numbers = re.findall(
            r"(?m)^Entry (\d+)\.", call("git", "show", f"main:{LOG}", cwd=folder / "hub.git")
        )
    is_whole = list(map(int, numbers)) == list(range(count))
    print(
        f"\nOf {count} entries, {len(Counter(numbers))} are on main. Each once, in order: "
        f"{is_whole}."
    )
    sys.exit(not is_whole)


if __name__ == "__main__":
    main()
