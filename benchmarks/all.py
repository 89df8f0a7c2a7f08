"""Runs every benchmark beside its baselines, or only those that are named: all.py [NAME]...

It prints markdown. basic-memory is installed for the occasion, unless BASIC_MEMORY names it.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
DATA = Path(os.environ.get("MDMEM_TEST_DATA", HERE.parents[1] / "shared"))
CLONES = Path(os.environ.get("MDMEM_TEST_CLONES", DATA / "clones"))
MEMORIES = [each.parent for each in sorted(CLONES.glob("*/.git")) if each.parent.name != "BEAM"]
PEER = "basic-memory==0.24.1"
BENCHMARKS = {
    "run_cost": ["run_cost.py"],
    "hosted": ["hosted.py"],
    "one_machine": ["one_machine.py"],
    "library": ["library.py"],
    "conflicts": ["conflicts.py"],
    "pages": ["pages.py"],
    "lint": ["lint.py"],
    "scale": ["scale.py"],
    "long_entries": ["scale.py", "long"],
    "adopt": ["adopt.py"],
    "questions": ["questions.py", DATA / "recall/questions.json", CLONES],
    "hand_off": ["hand_off.py", CLONES, DATA / "recall/questions.json"],
    "year": ["year.py"],
    "fields": ["fields.py"],
    "repeats": ["repeats.py", *MEMORIES],
    "damage": ["damage.py", *MEMORIES],
    "redaction": ["redaction.py", *MEMORIES],
    "beam": ["beam.py", CLONES / "BEAM"],
    "locomo": ["locomo.py", DATA / "recall/locomo10.zip"],
    "embeddings": ["locomo.py", DATA / "recall/locomo10.zip", "Xenova/all-MiniLM-L6-v2"],
    "peer": ["scale.py", "peer"],
    "parallel": ["parallel.py"],
    "tokens": ["tokens.py"],
    "temporal": ["temporal.py"],
    "fuzz": ["fuzz.py", "300", "2"],
    "reckless_year": ["reckless_year.py"],
}


def install_peer(folder: Path) -> None:
    """It needs a newer Python than mdmem does, and other versions of some libraries."""
    places = {"UV_TOOL_DIR": str(folder), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    argv = ["uv", "tool", "install", "--quiet", "--compile-bytecode", "--python", ">=3.12", PEER]
    if shutil.which("uv") and not subprocess.run(argv, env=os.environ | places).returncode:
        os.environ["BASIC_MEMORY"] = str(folder / "bin/basic-memory")
    else:
        print(f"{PEER} could not be installed with uv, so its rows are skipped.")


def main(*names: str) -> int:
    if unknown := [name for name in names if name not in BENCHMARKS]:
        sys.exit(f"There is no benchmark {unknown[0]!r}. Choose from: {', '.join(BENCHMARKS)}.")
    chosen, failed = names or tuple(BENCHMARKS), []
    with tempfile.TemporaryDirectory() as folder:
        if {"peer", "parallel"} & set(chosen) and "BASIC_MEMORY" not in os.environ:
            install_peer(Path(folder))
        for name in chosen:
            print(f"\n## {name}", flush=True)
            (script, *args), began = BENCHMARKS[name], time.monotonic()
            if subprocess.run([sys.executable, HERE / script, *args]).returncode:
                failed.append(name)
            print(f"\nThat took {time.monotonic() - began:.0f} s.", flush=True)
    print(f"\nFailed: {', '.join(failed)}." if failed else "", end="")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
