import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("MDMEM_TEST_EXAMPLES", "300")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("MDMEM_TEST_DATA", ROOT.parent / "shared"))


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """Every test gets an empty home, and none of the user's variables, keys or git settings."""
    home = tmp_path_factory.mktemp("home")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for name in list(os.environ):
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    for name, value in {
        "HOME": str(home),
        "PATH": path,
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "MDMEM_NOW": "2026-03-10T14:00:00Z",
    }.items():
        monkeypatch.setenv(name, value)
    (home / ".gitconfig").write_text(
        "[user]\nname = Owner\nemail = owner@example.com\n[init]\ndefaultBranch = main\n"
    )
    monkeypatch.chdir(home)


@pytest.fixture
def samples():
    """Sample logs that are not part of the project."""
    if not (SHARED / "samples").is_dir():
        pytest.skip("set MDMEM_TEST_DATA to a folder that holds samples/")
    return SHARED / "samples"
