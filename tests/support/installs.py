"""What the tests that install packages need."""

import os
import shutil
import subprocess

from support.manual import ROOT
from support.repos import git

UV = os.environ.get("UV") or shutil.which("uv")  # `uv run` names the program, and no shim.
# How this machine reaches the package index, which the tests' clean environment would drop.
INDEX = {
    key: value
    for key, value in os.environ.items()
    if key.upper().startswith(("SSL_CERT_", "UV_INDEX", "UV_DEFAULT_", "UV_NATIVE_", "HTTPS_PROXY"))
}


def call(*argv, code=0, **env):
    done = subprocess.run(argv, capture_output=True, text=True, env={**os.environ, **env})
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def install(home, python, source, extras):
    """Gives the interpreter of its environment."""
    project = home / "project"
    shutil.copytree(ROOT / "src", project / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, project)
    for args in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "Release")):
        git(project, *args)
    url = f"git+{project.as_uri()}"
    if source == "wheel":
        call(UV, "build", "--wheel", "--python", python, project, **INDEX)
        url = next(project.glob("dist/*.whl")).as_uri()
    places = {"UV_TOOL_BIN_DIR": str(home / "bin"), "UV_TOOL_DIR": str(home / "tools")}
    places["PATH"] = os.defpath  # Git's own scripts need the usual tools.
    wanted = f"mdmem{extras} @ {url}"
    call(UV, "tool", "install", "--compile-bytecode", "--python", python, wanted, **INDEX, **places)
    shutil.rmtree(project)
    return home / "tools/mdmem/bin/python"
