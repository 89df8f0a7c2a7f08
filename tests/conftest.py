import datetime as dt
import os
import shutil
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from mdmem.testing.model import ScriptedModel, serving_json

from support.alpaca import Alpaca, Specs, serving_alpaca
from support.desks import Desk
from support.repos import Clone, Hub
from support.servers import Inbox

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("MDMEM_TEST_EXAMPLES", "50")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

GIT = shutil.which("git")
ROOT = Path(__file__).parent.parent
ALPACA_SPECS = ROOT / ".ci/alpaca/alpaca_mcp_server/specs"
MUST_NOT_SKIP = bool(os.environ.get("MDMEM_TEST_NO_SKIPS"))


def pytest_configure():
    # A shell starts a background job with SIGINT ignored, and each child would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Fails a test that is skipped where everything should be installed."""
    report = yield
    if report.skipped and MUST_NOT_SKIP:
        report.outcome, report.longrepr = "failed", f"No test may be skipped: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """Every test gets an empty home, and none of the user's variables, keys or git settings."""
    home = tmp_path_factory.mktemp("home")
    # No coding agent that the user has installed can be found on this PATH.
    programs = home / "bin"
    programs.mkdir()
    (programs / "git").symlink_to(GIT)
    for name in (
        "sh",
        "bash",
        "cat",
        "echo",
        "env",
        "grep",
        "mkdir",
        "rm",
        "sleep",
        "touch",
        "true",
    ):
        (programs / name).symlink_to(shutil.which(name, path=os.defpath))
    path = str(programs)
    for name in list(os.environ):
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    for name, value in {
        "HOME": str(home),
        "PATH": path,
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_TEST_FSYNC": "0",
        "MDMEM_DEBUG": "1",  # A crash then leaves a traceback, which the tests look for.
        "MDMEM_NOW": "2026-03-10T14:00:00Z",
    }.items():
        monkeypatch.setenv(name, value)
    (home / ".gitconfig").write_text(
        "[user]\nname = Owner\nemail = owner@example.com\n[init]\ndefaultBranch = main\n"
        "[maintenance]\nauto = false\n[receive]\nautogc = false\n"
    )
    monkeypatch.chdir(home)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # No test pulls the plug.


@pytest.fixture
def repo(tmp_path):
    """A small memory repo with no remote."""
    return Clone.create(tmp_path / "repo")


@pytest.fixture
def hub(repo):
    """Gives `repo` a remote."""
    return Hub(repo)


@pytest.fixture
def inbox(monkeypatch):
    """Where notifications go."""
    inbox = Inbox()
    with serving_json(inbox.answer) as address:
        monkeypatch.setenv("MDMEM_NOTIFY", f"json://{address}/")
        yield inbox


@pytest.fixture
def model():
    """A scripted model on loopback."""
    with ScriptedModel().serving() as model:
        yield model


@pytest.fixture
def harness(request, model, monkeypatch):
    """The harness that the test is parametrised with, cut off from any real service."""
    from support.harnesses import install

    return install(request.param, model, monkeypatch)


@pytest.fixture(scope="session")
def alpaca_specs():
    return Specs(ALPACA_SPECS) if ALPACA_SPECS.is_dir() else None


@pytest.fixture
def alpaca(monkeypatch, alpaca_specs):
    """A stand-in for Alpaca, with the market open and every stock at $100."""
    symbols = ("AAPL", "FB", "GOOG", "IBM", "MSFT", "ON", "BRK.B", "SPY", "BTC/USD")
    alpaca = Alpaca(dt.datetime.fromisoformat(os.environ["MDMEM_NOW"]), dict.fromkeys(symbols, 100))
    alpaca.specs = alpaca_specs
    with serving_alpaca(alpaca) as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield alpaca
    assert alpaca.violations == []


@pytest.fixture
def desk(tmp_path, alpaca, monkeypatch):
    """A desk on that stand-in, which needs no research and waits for nothing."""
    monkeypatch.setattr("mdmem.trading.orders.sender.OrderSender.fill_timeout", 0.01)
    monkeypatch.setattr("mdmem.trading.records.catch_up._LAG", 0)
    monkeypatch.setattr(
        "mdmem.trading.brokers.http.time",
        SimpleNamespace(sleep=alpaca.pauses.append, time=time.time),
    )
    return Desk.new(tmp_path / "desk", 'broker = "alpaca"', "require_research = false")


@pytest.fixture
def samples():
    """The folder of small logs, one in each common shape, with their dates in `expected.json`."""
    return ROOT / "tests/support/samples"
