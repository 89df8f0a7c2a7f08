"""Many threads, large first saves, and a clone's size after years: one_machine.py [PART]..."""

import datetime as dt
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import (
    CONFIG,
    LOG,
    MDMEM,
    call,
    create_repo,
    medians,
    print_header,
    print_row,
    scratch,
    seconds,
)
from scale import entries, grow, text

from mdmem import Memory, clock

THREADS, RUNS = 30, 1825


def threads(home: Path) -> None:
    memory, plain = (
        Memory.open(grow(home / "ours", 1000)),
        create_repo(home / "plain", {"a.md": "A.\n"}),
    )

    def commit() -> None:
        with (plain / "a.md").open("a") as file:
            file.write(text() + "\n")
        call("git", "add", "a.md", cwd=plain)
        call("git", "commit", "-qm", "Note", cwd=plain)

    with ThreadPoolExecutor(THREADS) as pool:

        def together() -> None:
            list(
                pool.map(lambda words: memory.append(LOG, words), [text() for _ in range(THREADS)])
            )

        git, ours = medians([commit, together], 15)
    print_row(
        f"{THREADS} appends at once from threads",
        f"{ours * 1000:.0f} ms, {ours / git:.1f}× `git add` and `git commit`",
    )


def large(home: Path) -> None:
    def first_append(count: int) -> float:
        log = "# Log\n" + "".join(entries(count))
        files = {"mdmem.toml": f"rollover = 100_000\n{CONFIG}", LOG: log}
        root = create_repo(home / f"log{count}", files)
        return seconds(lambda: call(MDMEM, "append", LOG, "New.", cwd=root))

    def first_save(count: int) -> float:
        root = create_repo(home / f"files{count}", {"mdmem.toml": CONFIG})
        for number in range(count):
            (file := root / f"memory/notes/{number % 20}/note{number}.md").parent.mkdir(
                parents=True, exist_ok=True
            )
            file.write_text(f"# Note {number}\n\n{text()}\n")
        return seconds(lambda: call(MDMEM, "save", cwd=root))

    for name, measure, size in (
        ("The first append to a log of 25 MB", first_append, 75_000),
        ("A first save of 20,000 files", first_save, 20_000),
    ):
        small, whole = measure(size // 10), measure(size)
        print_row(name, f"{whole:.1f} s, {whole / small:.1f}× that of a tenth of the size")


def years(home: Path) -> None:
    call(MDMEM, "init", root := home / "years")
    memory, start = Memory.open(root), dt.datetime(2021, 1, 1, 8, tzinfo=dt.UTC)
    agent = f"sh -c 'cat {home}/entry >> memory/journal.md'"
    for number in range(RUNS):
        with clock.replaying(now := start + dt.timedelta(number)):
            (home / "entry").write_text(f"\n## {now.date()} — Plan\n{text(120)}\n")
            assert memory.run("daily", command=agent).outcome == "ok"
    written = sum(each.stat().st_size for each in root.glob("[!.]*/**/*.md")) / 2**20
    size = int(call("du", "-sk", root / ".git").split()[0]) / 1024
    print_row(
        f"`.git` after {RUNS:,} runs that wrote {written:.1f} MB", f"{size:.0f} MB on the disk"
    )


def main(*names: str) -> None:
    print_header("Measure", "Result")
    for part in (threads, large, years):
        if part.__name__ in names or not names:
            with scratch() as home:
                part(home)


if __name__ == "__main__":
    main(*sys.argv[1:])
