"""A batch, and one user among many, beside LangGraph's SqliteStore: library.py"""

import datetime as dt
from itertools import count
from pathlib import Path

from bench import call, medians, print_header, print_row, scratch
from langgraph.store.base import PutOp
from langgraph.store.sqlite import SqliteStore
from scale import text

from mdmem import Memory

ENTRIES, USERS, EACH = 5000, 2000, 10
LOGS = {"memory/users/*/log.md": "log"}


def batch(home: Path) -> None:
    days = [dt.date(2012, 1, 1) + dt.timedelta(number) for number in range(ENTRIES)]
    records, numbers = [(day, text()) for day in days], count()
    memories = [Memory.create(home / f"batch{number}") for number in range(4)]

    def ours() -> None:
        with memories.pop().batch() as entries:
            for day, words in records:
                entries.append("memory/journal.md", words, date=day)

    def theirs() -> None:
        with SqliteStore.from_conn_string(str(home / f"{next(numbers)}.sqlite")) as store:
            store.setup()
            store.batch([PutOp(("log",), str(d), {"text": w, "date": str(d)}) for d, w in records])

    mine, other = medians([ours, theirs], 3)
    print_row(f"A batch of {ENTRIES:,}", f"{mine * 1000:.0f} ms", f"{other * 1000:.0f} ms")
    print_row("mdmem against SqliteStore", f"{mine / other:.1f}×", "")


def users(home: Path) -> None:
    def fill(how_many: int, store: SqliteStore) -> list:
        rows = [(f"u{user}", text()) for user in range(how_many) for _ in range(EACH)]
        with Memory.create(root := home / f"users{how_many}", files=LOGS).batch() as entries:
            for user, words in rows:
                entries.append(f"memory/users/{user}/log.md", words)
        call("git", "gc", "-q", cwd=root)
        store.setup()
        store.batch([PutOp(("users", u), str(n), {"text": w}) for n, (u, w) in enumerate(rows)])
        memory, query, keys = Memory.open(root, scope="memory/users/u0"), rows[0][1][:30], count()
        return [
            lambda: memory.search(query, plain=True),
            lambda: store.search(("users", "u0"), query=query),
            lambda: memory.append("log.md", text()),
            lambda: store.put(("users", "u0"), f"new{next(keys)}", {"text": text()}),
        ]

    with (
        SqliteStore.from_conn_string(str(home / "one.sqlite")) as one,
        SqliteStore.from_conn_string(str(home / "many.sqlite")) as many,
    ):
        pairs = zip(fill(1, one), fill(USERS, many), strict=True)
        times = [medians(pair, 30) for pair in pairs]
    cells = [f"{among * 1000:.1f} ms, {among / alone:.1f}×" for alone, among in times]
    print_row(f"A search among {USERS:,} users, against one alone", *cells[:2])
    print_row(f"An append among {USERS:,} users, against one alone", *cells[2:])


if __name__ == "__main__":
    print_header("Measure", "mdmem", "SqliteStore")
    with scratch() as folder:
        batch(folder)
        users(folder)
