"""What the benchmarks share: scratch repos, a clean environment, timing and tables."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

MDMEM = str(Path(sys.executable).with_name("mdmem"))
LOG = "memory/log.md"
STATE = "memory/state.md"
CONFIG = f'[files]\n"{LOG}" = "log"\n"{STATE}" = "state"\n'


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder that is also the home, with none of the user's settings or keys."""
    before = dict(os.environ)
    kept = {
        k: v for k, v in before.items() if k in ("PATH", "LANG") or k.startswith(("HF_", "SSL_"))
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        os.environ.clear()
        kept.setdefault("HF_HOME", str(Path(before.get("HOME", name), ".cache/huggingface")))
        os.environ.update(kept, HOME=name, GIT_CONFIG_NOSYSTEM="1")
        Path(name, ".gitconfig").write_text(
            "[user]\nname = Bench\nemail = bench@example.com\n[init]\ndefaultBranch = main\n"
        )
        try:
            yield Path(name)
        finally:
            os.environ.clear()
            os.environ.update(before)


def call(*argv: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{argv} exited with {done.returncode}: {done.stderr}")
    return done.stdout


def create_repo(root: Path, files: Mapping[str, str]) -> Path:
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, "utf-8")
    for args in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "Start")):
        call("git", *args, cwd=root)
    return root


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def medians(works: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """The median seconds of each, after one warm-up. They take turns, so noise hits all alike."""
    times = [[seconds(work) for work in works] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|" + "---|" * len(names))
