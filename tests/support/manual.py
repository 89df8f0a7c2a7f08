"""The manual's pages, and a machine on which their examples can run."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

from support.adopted import DESK
from support.repos import Clone, git
from support.servers import listening

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# It speaks as Claude Code does, and writes what its routine or task asks for.
_CLAUDE = r"""
import json, os, re, sys
from pathlib import Path
prompt, said = sys.stdin.read(), "Done."
routine = Path("routines", os.environ["MDMEM_ROUTINE"] + ".md")
if source := re.search(r'about="the source (.*?\.\w+)[,"]', prompt):
    name = Path(source[1]).stem
    Path("wiki", name + "-summary.md").write_text(f"From [[{source[1]}]].\n")
    with open("wiki/overview.md", "a") as overview:
        overview.write(f"- [[{name}-summary]]\n")
elif not routine.exists():
    said = "None do. See [[overview]]."
else:
    writes = re.search(r"(?m)^writes: \[(.*)\]", routine.read_text())
    for path in writes[1].split(", ") if writes else ["memory/RESEARCH-LOG.md"]:
        with open(path, "a") as file:
            file.write(f"\nA note of run {os.environ['MDMEM_RUN']}.\n")
print(json.dumps({"type": "result", "is_error": False, "result": said}))
"""
_NOT_RUN = re.compile(
    r"^uv "  # The install tests do that.
    r"|schedule serve +#|^mdmem ui +#"  # These never end.
    r"|(?i:temporal)|schedule worker"  # These need a server.
    r"|^export .*\.\.\."  # The stand-ins' variables are set already.
)
# What a page tells its reader to do in words, by the line that follows.
_SET = """grep -q '^harness' mdmem.toml || echo "harness = 'claude'
$(cat mdmem.toml)" > mdmem.toml"""
_EDITS = {
    "mdmem save --rules": _SET,
    "mdmem doctor    # once `harness` is set": f"{_SET}; mdmem save --rules",
    "mdmem trade account": """config=$(cat mdmem.toml)
echo "${config/'broker = "simulated"'/'broker = "alpaca"'}" > mdmem.toml; mdmem save --rules""",
}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def furnish(home):
    """Gives an empty home what the examples take for granted."""
    (home / "bin/chmod").symlink_to(shutil.which("chmod", path=os.defpath))
    (home / "claude.py").write_text(_CLAUDE)
    program(home / "bin/claude", sys.executable, home / "claude.py")
    git(home, "init", "-q", "--bare", "remote.git")
    Clone.create(home / "my-desk", {**DESK, "routines/pre-market.md": "Do the research.\n"})
    (home / "papers").mkdir()
    (home / "papers/tides.md").write_text("# Tides\n\nThe moon pulls the sea.\n")


def program(path, *argv):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, argv))} "$@"\n')
    path.chmod(0o755)


def follow(page, home, start, python=sys.executable):
    """Runs a page's shell examples as one script, and then those in Python."""
    lines = []
    for line in "".join(blocks(page, "sh")).splitlines():
        lines += [edit for text, edit in _EDITS.items() if line.startswith(text)]
        lines += [] if _NOT_RUN.search(line) else [f"{{ {line}\n}} || exit 1"]
    with _web_page(home / "web") as url:
        script = "\n".join(lines).replace("https://example.com/post", url)
        script = re.sub(r"git@example\.com:\S+", shlex.quote(str(home / "remote.git")), script)
        assert "example.com" not in script
        runs = [["bash", "-xc", script]]
        opening = "from mdmem import Memory; memory = Memory.open()\n"
        runs += [[python, "-c", opening * ("import" not in e) + e] for e in blocks(page, "python")]
        for argv in runs:
            done = subprocess.run(argv, cwd=start, capture_output=True, text=True, timeout=900)
            assert done.returncode == 0, done.stdout[-1500:] + done.stderr[-3000:]


@contextmanager
def _web_page(folder):
    folder.mkdir()
    (folder / "post.txt").write_text("Waves come from the wind.\n")
    with listening(partial(SimpleHTTPRequestHandler, directory=folder)) as address:
        yield f"http://{address}/post.txt"
