"""Many writers at once, and writers that are killed: python parallel.py [PART...]"""

import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import peer
from bench import CONFIG, LOG, MDMEM, STATE, call, create_repo, print_header, print_row, scratch

FILES = {"mdmem.toml": CONFIG, LOG: "# Log\n", STATE: "Count: 0\n"}
PATIENCE = 180  # Seconds, after which the writers are stopped.
UNION = {".gitattributes": "*.md merge=union\n"}
WHOLE = r"(?m)^## .*\n(?:<!--.*\n)?### Idea\n(\w+)\n### Decision\nHOLD$"
COLUMNS = (
    "Method",
    "Landed whole",
    "Refused",
    "Acknowledged, but lost or torn",
    "Total",
    "Longest wait",
)


def start(method: str, folder: Path, name: str, count: int) -> subprocess.Popen[str]:
    python = peer.PROGRAM.with_name("python") if method.startswith("peer") else sys.executable
    return subprocess.Popen(
        [python, Path(__file__).with_name("writers.py"), method, folder, name, str(count)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    )


def let_go(processes: list[subprocess.Popen[str]]) -> None:
    for process in processes:
        assert process.stdout.readline() == "ready\n"
    for process in processes:
        process.stdin.write("go\n")
        process.stdin.flush()


def race(method: str, folders: list[Path], count: int) -> tuple[dict[str, str], float, float]:
    """Each write's outcome, the seconds for them all, and the seconds of the slowest."""
    processes = [start(method, folder, f"w{n}", count) for n, folder in enumerate(folders)]
    let_go(processes)
    started = time.perf_counter()
    for process in processes:
        try:
            process.wait(max(started + PATIENCE - time.perf_counter(), 0))
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
    outputs = [process.communicate()[0].splitlines() for process in processes]
    total = time.perf_counter() - started
    lines = {
        f"w{n}n{i}": line.split() for n, out in enumerate(outputs) for i, line in enumerate(out)
    }
    unfinished = {f"w{n}n{i}": "unfinished" for n in range(len(folders)) for i in range(count)}
    longest = max((float(line[1]) for line in lines.values()), default=total)
    return unfinished | {word: line[0] for word, line in lines.items()}, total, longest


def report(label: str, result: tuple[dict[str, str], float, float], log: str) -> None:
    outcomes, total, longest = result
    found = Counter(re.findall(WHOLE, log))
    lost = sum(outcome == "ok" and found[word] != 1 for word, outcome in outcomes.items())
    landed = f"{sum(found[word] == 1 for word in outcomes)} of {len(outcomes)}"
    refused = Counter(outcomes.values())["refused"]
    print_row(label, landed, refused, lost, f"{total:.0f} s", f"{longest:.1f} s")


def clones(home: Path, files: dict[str, str], count: int) -> list[Path]:
    call("git", "clone", "-q", "--bare", create_repo(home / "seed", files), home / "hub.git")
    for n in range(count):
        call("git", "clone", "-q", home / "hub.git", home / f"clone{n}")
    return [home / f"clone{n}" for n in range(count)]


def one_clone() -> None:
    print_header("32 processes in one clone", *COLUMNS[1:])
    for label, method in (("mdmem", "mdmem_append"), ("`git commit`", "git_append")):
        with scratch() as home:
            repo = create_repo(home / "repo", FILES)
            report(
                label, race(method, [repo] * 32, 20), call("git", "show", f"main:{LOG}", cwd=repo)
            )
    if not peer.PROGRAM:
        return print_row("basic-memory", peer.MISSING)
    with scratch() as home:
        peer.configure(home / "notes")
        call(peer.PROGRAM, "tool", "write-note", "--title=log", "--folder=.", "--content=# Log")
        result = race("peer_append", [home] * 32, 20)
        return report("basic-memory", result, (home / "notes/log.md").read_text())


def many_clones() -> None:
    print_header("16 clones of one remote", *COLUMNS[1:])
    for label, method, files in (
        ("mdmem", "mdmem_append", FILES),
        ("`git pull --rebase`", "git_append", FILES),
        ("`merge=union`", "git_append", FILES | UNION),
    ):
        with scratch() as home:
            result = race(method, clones(home, files, 16), 20)
            report(label, result, call("git", "show", f"main:{LOG}", cwd=home / "hub.git"))


def counter() -> None:
    print_header(
        "8 clones add one, 10 times each", "The file ends as", "Refused", "Total", "Longest wait"
    )
    for label, method in (("mdmem", "mdmem_count"), ("`git pull --rebase`", "git_count")):
        with scratch() as home:
            outcomes, total, longest = race(method, clones(home, FILES, 8), 10)
            text = call("git", "show", f"main:{STATE}", cwd=home / "hub.git").strip()
            refused = Counter(outcomes.values())["refused"]
            print_row(label, text, refused, f"{total:.0f} s", f"{longest:.1f} s")


def throughput() -> None:
    print_header("Writers in one clone", "Appends a second", "Against one writer")
    rates = []
    for writers in (1, 8):
        with scratch() as home:
            repo = create_repo(home / "repo", FILES)
            outcomes, total, _ = race("mdmem_append", [repo] * writers, 160 // writers)
            rates.append(Counter(outcomes.values())["ok"] / total)
            print_row(writers, f"{rates[-1]:.1f}", f"{rates[-1] / rates[0]:.2f}")


def kills() -> None:
    """Each writer appends without pause, until its process group gets SIGKILL."""
    print_header(
        "`kill -9`", "Kills", "Acknowledged", "Lost", "Doubled or torn", "Refused", "Checkout"
    )
    chance = random.Random(1)
    for label in ("No remote", "With a remote"):
        with scratch() as home:
            remote = label == "With a remote"
            repo = clones(home, FILES, 1)[0] if remote else create_repo(home / "repo", FILES)
            outcomes = {}
            following = start("mdmem_append", repo, "k0", 10**6)
            for n in range(500):
                process, following = following, start("mdmem_append", repo, f"k{n + 1}", 10**6)
                let_go([process])
                time.sleep(chance.uniform(0, 0.35 if remote else 0.2))
                os.killpg(process.pid, signal.SIGKILL)
                lines = process.communicate()[0].splitlines()
                outcomes |= {f"k{n}n{i}": line.split()[0] for i, line in enumerate(lines)}
            with suppress(ProcessLookupError):
                os.killpg(following.pid, signal.SIGKILL)
            following.communicate()
            call(MDMEM, "sync", cwd=repo)
            call("git", "fsck", "--strict", cwd=repo)
            log = call("git", "show", f"main:{LOG}", cwd=home / "hub.git" if remote else repo)
            found, counts = Counter(re.findall(WHOLE, log)), Counter(outcomes.values())
            lost = sum(not found[word] for word, outcome in outcomes.items() if outcome == "ok")
            is_clean = (repo / LOG).read_text() == log and not call("git", "status", "-s", cwd=repo)
            spoilt = log.count("\n## ") - len(found)
            state = "clean" if is_clean else "dirty"
            print_row(label, 500, counts["ok"], lost, spoilt, counts["refused"], state)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (one_clone, many_clones, counter, throughput, kills)}
    for name in sys.argv[1:] or parts:
        parts[name]()
