"""A broker can live in another package, and the built-in ones pay nothing for that."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from mdmem.trading.records.journal import JOURNAL

from support.desks import RESEARCH, Desk
from support.installs import INDEX, UV
from support.manual import ROOT

LOGIN = "marigold"  # Neither it nor its variable's name looks like a secret.


@pytest.mark.install
def test_the_example_passes_the_contract_and_trades_without_showing_its_key(tmp_path):
    example = shutil.copytree(ROOT / "examples/broker-plugin", tmp_path / "example")
    venv, exchange = tmp_path / "venv", tmp_path / "exchange.json"

    def call(*argv, **env):
        path = f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}"
        env = {**os.environ, "PATH": path, "FILE_BROKER_LOGIN": LOGIN, **env}
        done = subprocess.run(argv, cwd=example, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    call(UV, "venv", "--python", sys.executable, venv)
    call(UV, "pip", "install", "--python", venv, ROOT, example, "pytest", **INDEX)
    assert "13 passed" in call("pytest", "-q")

    market = {"time": os.environ["MDMEM_NOW"], "cash": "100000", "prices": {"IBM": "100"}}
    exchange.write_text(json.dumps({"pin": LOGIN, **market}))
    table = f'file = {{ path = "{exchange}" }}'
    desk = Desk.new(tmp_path / "desk", 'broker = "file"', table)
    desk.commit({"routines/buy.md": "---\nwrites: []\nmay_write: [memory/*]\n---\nBuy."})
    mdmem = ("mdmem", "-C", desk.root)
    call(*mdmem, "append", RESEARCH, f"Decision: BUY IBM: cheap, says {LOGIN}.")
    bought = call(*mdmem, "trade", "buy", "IBM", "10", "--reason", f"By {LOGIN}.")
    assert bought.startswith("Bought 10 IBM at $100.00.")

    agent = desk.agent("""
        bought = mdmem("trade", "buy", "IBM", "5", "--reason", "More.").stdout
        print(os.environ.get("FILE_BROKER_LOGIN"), bought)
    """)
    assert call(*mdmem, "run", "buy", "--command", agent).startswith("None Bought 5 IBM")
    stops = json.loads(call(*mdmem, "trade", "stops", "--json"))
    assert [stop["quantity"] for stop in stops] == [10, 5]
    assert "account: file-paper" in desk.saved(JOURNAL)
    assert LOGIN not in desk.git("log", "--all", "-p")


@pytest.fixture
def plugin(tmp_path):
    """Installs the broker `other` with this source, and gives the variable that shows it."""

    def install(source):
        (info := tmp_path / "site/other-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Name: other\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[mdmem.brokers]\nother = other:Other\n")
        (info.parent / "other.py").write_text(f"from mdmem.broker import Broker\n{source}\n")
        return {"PYTHONPATH": str(info.parent)}

    return install


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("Other = 1", "not a subclass"),
        ("class Other(Broker): pass", "lacks the methods account, bars"),
        ("import no_such_sdk", "could not be loaded"),
    ],
)
def test_a_broken_plugin_is_named(desk, plugin, source, said):
    desk.set('broker = "other"')
    assert said in desk.cli("trade", "account", **plugin(source)).stderr


def test_a_clone_without_the_plugin_can_write_and_halt_but_starts_no_agent(desk):
    desk.set('broker = "other"', 'other = { account = "1" }')
    desk.commit({"routines/note.md": f"---\nreads: [{RESEARCH}]\nwrites: []\n---\nThink."})
    assert desk.cli("append", RESEARCH, "A note.").returncode == 0
    assert desk.cli("trade", "halt").returncode == 0
    done = desk.cli("run", "note", "--command", desk.agent("(OUT / 'started').touch()"))
    assert "There is no broker 'other'" in done.stderr
    assert not (desk.out / "started").exists()


def test_the_table_of_a_plugin_may_stay_while_another_broker_is_in_use(desk, plugin):
    desk.set('other = { account = "1" }')
    assert "unknown key 'other'" in desk.cli("trade", "account").stderr
    assert desk.cli("trade", "account", **plugin("Other = None")).returncode == 0


def test_a_built_in_broker_reads_no_entry_point(desk, monkeypatch):
    monkeypatch.setattr("importlib.metadata.entry_points", lambda **_: pytest.fail("It did."))
    assert desk.buy("IBM", 1).filled == 1


def test_a_failed_check_of_the_contract_shows_its_values(tmp_path):
    (tmp_path / "test_unready.py").write_text(
        "from types import SimpleNamespace\n"
        "from mdmem.testing.broker import BrokerContract\n"
        "def test_unready():\n"
        "    broker = SimpleNamespace(not_ready=lambda: 'closed'.upper())\n"
        "    BrokerContract.test_a_working_account_is_ready(None, broker)\n"
    )
    argv = [sys.executable, "-m", "pytest", "-q", "--tb=short"]
    report = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "assert 'CLOSED' is None" in report
