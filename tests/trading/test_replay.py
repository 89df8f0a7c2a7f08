import pytest

from mdmem.trading.demo import agent as demo_agent

from support.desks import RESEARCH, STRATEGY, TRADE_LOG, Desk
from support.repos import wait_until

DAYS = ("--from", "2011-09-02", "--to", "2011-09-06")  # A Friday, Labor Day and a Tuesday.


def test_it_runs_in_a_copy_that_knows_no_future_and_resumes_if_stopped(desk, alpaca, inbox):
    desk.commit({RESEARCH: "## 2011-01-03 — A\nKnown.\n\n## 2012-01-03 — B\nThe future.\n"})
    desk.buy("IBM", 10)
    head, asked = desk.git("rev-parse", "HEAD"), len(alpaca.requests)
    agent = desk.agent(f"""
        import io, runpy
        if "09-06, 12:30" in prompt and not (OUT / "hung").exists():
            (OUT / "hung").touch()
            time.sleep(60)
        research = open({RESEARCH!r}).read()
        assert "The future." not in prompt + research and "Known." in research
        assert "ALPACA_API_KEY" not in os.environ
        sys.stdin = io.TextIOWrapper(io.BytesIO(prompt.encode()))
        runpy.run_path({demo_agent.__file__!r}, run_name="__main__")
    """)
    first = desk.start("trade", "replay", *DAYS, "--command", agent)
    wait_until((desk.out / "hung").exists)
    first.kill()
    first.wait()
    done = desk.json("trade", "replay", *DAYS, "--command", agent)
    copy = Desk(done["path"])
    assert (done["runs"], done["failed"]) == (9, 0)
    assert [run.reason for run in copy.memory.runs() if run.reason] == ["crashed"]
    assert {run.started.day for run in copy.memory.runs()} == {2, 6}
    assert "at $100.00" not in copy.read(TRADE_LOG)
    assert any(title.startswith("BUY") for title in copy.titles())
    assert (desk.git("rev-parse", "HEAD"), len(alpaca.requests), inbox.messages) == (
        head,
        asked,
        [],
    )
    assert desk.cli("trade", "replay", *DAYS, "--command", agent).stderr.startswith(
        "9 of them were"
    )


def test_it_stops_when_the_agent_keeps_failing(desk):
    done = desk.cli("trade", "replay", *DAYS, "--command", desk.agent("sys.exit(9)"))
    assert done.returncode == 1
    assert done.stderr.count("Failed:") == 3
    assert "goes on from there" in done.stderr


def test_the_users_prices_stay_out_of_the_copy(desk):
    desk.commit(
        {"prices/ON.csv": "Date,Open,High,Low,Close\n2020-01-06,5,6,4,5\n2020-01-07,7,8,6,7\n"}
    )
    desk.set('prices = "prices"')
    for routine in desk.root.glob("routines/*"):
        routine.unlink()
    desk.commit({"routines/look.md": '---\nschedule: "0 10 * * *"\nwrites: []\n---\nLook.'})
    agent = desk.agent("print(Path('prices').exists(), mdmem('trade', 'quote', 'ON').stdout)")
    done = desk.cli(
        "trade", "replay", "--from", "2020-01-06", "--to", "2020-01-06", "--command", agent
    )
    assert "False ON $5.00" in done.stderr


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (("--from", "2010-01-01", "--to", "2011-02-01"), "cover 2011-01-03 to 2012-12-31"),
        (("--from", "2011-02-01", "--to", "2011-01-10"), "and then a --to"),
        (("--from", "2011-09-03", "--to", "2011-09-05"), "No routine has"),
        ((*DAYS, "--into", "inside"), "inside the desk"),
        ((*DAYS, "--into", "../out"), "not empty"),
    ],
)
def test_a_wrong_call_copies_nothing(desk, args, said):
    done = desk.cli("trade", "replay", *args, "--command", desk.agent(""))
    assert done.returncode == 2
    assert said in done.stderr
    assert sorted(each.name for each in desk.root.parent.iterdir()) == ["desk", "out"]


def test_two_revisions_are_replayed_on_the_same_days_and_end_with_their_figures(desk):
    for routine in desk.root.glob("routines/*"):
        routine.unlink()
    desk.commit({"routines/buy.md": '---\nschedule: "0 10 * * *"\nwrites: []\n---\nTrade.'})
    desk.set("approve_above = 1")  # No one could approve.
    desk.commit({STRATEGY: "Buy 100 IBM.\n"})
    desk.commit(
        {
            STRATEGY: "Buy 20 AAPL.\n",
            "memory/lessons.md": "## 2026-03-09 — Halves\nRule: buy half.\n",
        }
    )
    agent = desk.agent("""
        import re
        count, symbol = re.search(r"Buy (\\d+) (\\w+)", prompt).groups()
        mdmem("trade", "buy", symbol, str(int(count) // (1 + ("buy half" in prompt))), "--reason=x")
    """)
    day = ("--from", "2011-08-01", "--to", "2011-08-01", "--command", agent)
    old, new = (each["replay"] for each in desk.json("trade", "compare", "HEAD~", "HEAD", *day))
    # IBM went from 182.60 to 180.75, and AAPL from 397.78 to 396.75.
    assert [each["review"]["equity"] for each in (old, new)] == ["99815.00", "99989.70"]
    table = desk.cli("trade", "compare", "HEAD~", "HEAD", *day).stdout
    assert ["Return", "-0.18%", "-0.01%"] in map(str.split, table.splitlines())
    assert "- Return: -0.02%\n" in desk.cli("trade", "replay", *day).stdout
    assert "is no git revision" in desk.cli("trade", "compare", "HEAD", "nope", *day).stderr
