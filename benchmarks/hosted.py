"""What saves and runs cost on a host that takes 300 ms for each request: hosted.py [SECONDS]"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from bench import CONFIG, LOG, MDMEM, call, create_repo, print_header, print_row, scratch, seconds

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.http_remote import Host, hosting

CLONES = 8
WRITER = """import sys, time
from mdmem import Memory
memory = Memory.open(".")
count, lasts = map(float, sys.argv[1:])
print(flush=True), input()
end = time.monotonic() + lasts
while count and (began := time.monotonic()) < end:
    memory.append("memory/log.md", f"Line {time.time()}.")
    print(time.monotonic() - began)
    count -= 1
"""


def clones(host: Host, source: Path, count: int = 1) -> list[Path]:
    bare = f"{source.name}.git"
    call("git", "clone", "-q", "--bare", source, host.root / bare)
    folders = [source.with_name(f"{source.name}-{n}") for n in range(count)]
    for folder in folders:
        call("git", "clone", "-q", host.root / bare, folder)
        call("git", "remote", "set-url", "origin", f"{host.url}/{bare}", cwd=folder)
    return folders


def counted(host: Host, name: str, work: Callable[[], object]) -> None:
    host.requests.clear()
    took = seconds(work)
    print_row(name, len(host.calls), host.calls.count("push"), len(host.requests), f"{took:.1f} s")


def single(host: Host, home: Path) -> None:
    print_header("With nothing else moving", "Git calls", "Pushes", "Requests", "Time")
    call(MDMEM, "init", home / "basic")
    [clone] = clones(host, home / "basic")
    plain = "git pull -q && echo x >> notes.txt && git add . && git commit -qm x && git push -q"
    counted(host, "Plain pull, commit and push", lambda: call("sh", "-c", plain, cwd=clone))
    counted(host, "`append`", lambda: call(MDMEM, "append", "memory/journal.md", "A.", cwd=clone))
    for name, agent in (
        (
            "A run of the basic template",
            "sh -c 'printf \"\\n## 2026-01-05\\nB.\\n\" >> memory/journal.md'",
        ),
        ("The same, with one save by a tool", "mdmem append memory/journal.md C."),
    ):
        counted(host, name, lambda a=agent: call(MDMEM, "run", "daily", "--command", a, cwd=clone))
    os.environ["MDMEM_NOW"] = "2012-07-20T09:35-04:00"
    call(MDMEM, "init", home / "desk", "--template", "trading")
    call(MDMEM, "append", "memory/research_log.md", "Decision: BUY IBM", cwd=home / "desk")
    [desk] = clones(host, home / "desk")
    run = (MDMEM, "run", "market-open", "--command", "mdmem trade buy IBM 10 --reason Cheap")
    counted(host, "A run with one buy", lambda: call(*run, cwd=desk))
    del os.environ["MDMEM_NOW"]


def crowd(host: Host, home: Path, name: str, count: int, lasts: float) -> None:
    source = create_repo(home / f"crowd{count}", {"mdmem.toml": CONFIG, LOG: "# Log\n"})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    argv = [sys.executable, "-c", WRITER, str(count), str(lasts)]
    writers = [subprocess.Popen(argv, cwd=each, **pipes) for each in clones(host, source, CLONES)]
    for writer in writers:
        writer.stdout.readline()
    began = time.monotonic()
    for writer in writers:
        print(file=writer.stdin, flush=True)
    waits = [float(line) for writer in writers for line in writer.communicate()[0].split()]
    took = time.monotonic() - began
    landed = call("git", "show", f"main:{LOG}", cwd=host.root / f"{source.name}.git").count("Line ")
    print_row(name, f"{landed} of {len(waits)}", f"{landed * 60 / took:.0f}", f"{max(waits):.0f} s")


def main(lasts: float = 60) -> None:
    with scratch() as home, hosting(Host(home / "host", latency=0.3)) as host:
        single(host, home)
        print_header(f"{CLONES} clones that append", "Landed", "A minute", "Worst wait")
        crowd(host, home, "5 entries each", 5, 600)
        if lasts:
            crowd(host, home, f"Without pause, for {lasts:g} s", -1, lasts)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
