"""`adopt --trading` puts a desk that ran on prompts under the guardrails, in one commit."""

import tomllib
from decimal import Decimal

import pytest

from mdmem import Memory
from mdmem.trading.adopting.report import _limits
from mdmem.trading.settings import TradingSettings

from support.repos import Clone, Hub

ADOPT = ("adopt", "--trading", "--broker", "alpaca")
LOG, POSITIONS = "memory/TRADE-LOG.md", "memory/positions.md"
BUY = "## 2012-07-02 — BUY 10 IBM @ $98\n- Thesis: Services grow.\n- Stop: $90\n\n"
SNAPSHOT = (
    "## 2012-07-03 — EOD Snapshot\n\n| Ticker | Shares | Entry | Close | Stop |\n"
    "| IBM | 10 | $98.00 | $100.00 | 10% trail, hwm $104, $94.50 |\n\n"
)
DESK = {
    "CLAUDE.md": "# Bot\n\nUse `bash scripts/alpaca.sh`. STOP if ALPACA_API_KEY is not set.\n",
    LOG: f"# Trade log\n\n{BUY}{SNAPSHOT}",
    "memory/RESEARCH-LOG.md": "## 2012-07-02 Quiet\n\n## 2012-07-03 Quiet\n",
    "memory/TRADING-STRATEGY.md": "Max 4 positions.\n",
    "routines/open.md": "Trade.\n",
    "routines/friday-review.md": "Review the week.\n",
}


def desk_with(tmp_path, files=None):
    return Clone.create(tmp_path / "desk", DESK | (files or {}))


def adopted(tmp_path, table="", files=None):
    repo = desk_with(tmp_path, files)
    repo.cli("adopt", "--pass-env", "ALPACA_API_KEY", "--pass-env", "OTHER")
    repo.commit({"mdmem.toml": repo.read("mdmem.toml") + table + "# The end.\n"})
    return repo


def found(repo):
    held = Memory(repo.root).adopt(trading=True, broker="alpaca").takeover.details.positions
    return {each.symbol: (each.shares, each.stop, each.thesis) for each in held}


def refusal(repo, *args):
    before = repo.git("rev-parse", "main"), repo.status()
    error = repo.json(*args)["error"]
    assert (repo.git("rev-parse", "main"), repo.status()) == before
    return error


def test_one_commit_guards_the_desk_and_a_reconcile_keeps_what_it_took_over(tmp_path, alpaca):
    repo = desk_with(tmp_path)
    hub = Hub(repo)
    alpaca.place("buy", "IBM", 10)
    assert "would commit CLAUDE.md" in repo.cli(*ADOPT, "--dry-run").stdout
    assert repo.git("rev-list", "--count", "main").strip() == "1"
    said = repo.cli(*ADOPT).stdout
    assert "Max 4 positions" in said
    assert "--pass-env" not in said
    assert (alpaca.requests, repo.git("rev-list", "--count", "main").strip()) == ([], "2")
    table = tomllib.loads(hub.saved("mdmem.toml"))["trading"]
    assert (table["trade_log"], table["review_routine"]) == (LOG, "friday-review")
    assert repo.read("CLAUDE.md").startswith(DESK["CLAUDE.md"])
    assert "Decision: BUY SYMBOL: reason" in repo.cli("run", "open", "--dry-run").stdout
    again = repo.json(*ADOPT)
    assert (again["commit"], again["takeover"]["changed"]) == (None, [])
    assert repo.cli("trade", "reconcile").returncode == 0
    assert [Decimal(each["stop_price"]) for each in alpaca.stops("IBM")] == [Decimal("94.50")]
    assert "Services grow." in repo.saved(POSITIONS)
    assert repo.json(*ADOPT)["commit"] is None


def test_a_half_written_table_is_reported_and_then_completed(tmp_path):
    table = f'\n[trading]  # Mine.\ntrade_log = "{LOG}"\nmax_positions = 9\n'
    repo = adopted(tmp_path, table)
    assert repo.cli("check").returncode != 0
    assert repo.cli(*ADOPT).returncode == 0
    saved = repo.saved("mdmem.toml")
    assert "[trading]  # Mine." in saved
    assert tomllib.loads(saved)["trading"]["max_positions"] == 9
    assert tomllib.loads(saved)["routines"]["pass_env"] == ["OTHER"]
    assert repo.cli("check").returncode == 0


def test_a_half_written_table_is_not_saved(tmp_path):
    repo = adopted(tmp_path, files={"memory/PORTFOLIO.md": "# Portfolio\n"})
    table = f'[trading]\ntrade_log = "{LOG}"\npositions = "memory/PORTFOLIO.md"\n'
    repo.write({"mdmem.toml": repo.read("mdmem.toml") + table})
    message = refusal(repo, "save", "--rules")["message"]
    assert all(each in message for each in ("research_log", "strategy", "no `broker`", "IBM"))
    assert refusal(repo, *ADOPT)["code"] == "not-committed"
    repo.git("commit", "-am", "Begin the table")
    assert "no `broker`" in repo.cli("check").stdout


@pytest.mark.parametrize(
    ("args", "code"),
    [
        (["--trading"], "bad-arguments"),
        (["--broker", "alpaca"], "bad-arguments"),
        (["--trading", "--broker", "alpacca"], "unknown-plugin"),
        ([*ADOPT[1:], "--pass-env", "ALPACA_API_KEY"], "bad-arguments"),
        (["--trading", "--broker", "simulated"], "foreign-positions"),
    ],
)
def test_a_wrong_request_changes_nothing(tmp_path, args, code):
    assert refusal(desk_with(tmp_path), "adopt", *args)["code"] == code


def test_two_files_that_fit_equally_are_left_to_the_owner(tmp_path):
    repo = adopted(tmp_path, files={"memory/crypto/TRADE-LOG.md": DESK[LOG]})
    assert refusal(repo, *ADOPT)["code"] == "ambiguous-file"
    repo.commit({"mdmem.toml": repo.read("mdmem.toml") + f'[trading]\ntrade_log = "{LOG}"\n'})
    assert repo.cli(*ADOPT).returncode == 0


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (" [ALPACA_API_KEY, OTHER, 'APCA_API_KEY_ID']  # Keys.", " [OTHER]  # Keys."),
        (" ALPACA_API_KEY, ALPACA_SECRET_KEY", " []"),
        ("\r\n  - ALPACA_API_KEY\r\n  - OTHER", "\r\n  - OTHER"),
        ("\r\n  - ALPACA_API_KEY", " []"),
    ],
)
def test_the_keys_leave_a_routine_and_its_other_bytes_stay(tmp_path, before, after):
    text = "\ufeff---\r\npass_env:{}\r\nneeds: [ALPACA_API_KEY]\r\n---\r\nTrade.\r\n"
    repo = desk_with(tmp_path, {"routines/open.md": text.format(before)})
    repo.cli(*ADOPT)
    assert (repo.root / "routines/open.md").read_bytes() == text.format(after).encode()


def test_a_positions_file_only_gains_what_it_lacks(tmp_path):
    table = "| Ticker | Qty  | Avg cost |{}\r\n|---|---|---|{}\r\n| IBM    | 10   | $98 |{}\r\n"
    text = f"\ufeff# Now\r\n\r\n{table}\r\nMy notes.\r\n"
    repo = desk_with(tmp_path, {"memory/PORTFOLIO.md": text.format("", "", "")})
    repo.cli(*ADOPT)
    filled = text.format(" Stop | Thesis |", " --- | --- |", " 94.50 | Services grow. |")
    assert (repo.root / "memory/PORTFOLIO.md").read_bytes() == filled.encode()


def test_positions_under_headings_get_a_table(tmp_path):
    text = "# Portfolio\n\n## FB\n- Shares: 5\n- Entry: $30\n- Thesis: Ads.\n\n## Closed\n\n"
    repo = desk_with(tmp_path, {"memory/PORTFOLIO.md": text + "### ON\n- Shares: 3\n"})
    assert found(repo) == {"FB": (5, None, "Ads.")}
    assert repo.read("memory/PORTFOLIO.md").startswith(text)


IBM = {"IBM": (10, Decimal("94.50"), "Services grow.")}
NO_THESIS = {"IBM": (10, Decimal("94.50"), "")}
SALE = "## 2012-07-02 — SELL 10 IBM @ $99\n- Thesis: It broke.\n\n"
ROWS = "| Date | Symbol | Side | Qty | Price | Reason |\n|---|---|---|---|---|---|\n"


@pytest.mark.parametrize(
    ("log", "held"),
    [
        (BUY + SALE + SNAPSHOT, NO_THESIS),
        (BUY.replace("$98", "$70") + SNAPSHOT, NO_THESIS),
        (BUY.replace("BUY", "Skipped: BUY") + SNAPSHOT, NO_THESIS),
        (BUY.replace("IBM", "IBM and FB") + SNAPSHOT, NO_THESIS),
        (BUY + SNAPSHOT + SALE.replace("07-02", "07-05"), {}),
        (BUY + SNAPSHOT + "## 2012-07-05 — EOD Snapshot\nNo open positions.\n", {}),
        (SNAPSHOT.replace("07-03", "07-05") + SNAPSHOT.replace("94.50", "92") + BUY, IBM),
        (BUY + SNAPSHOT.replace("94.50", "9.45"), {"IBM": (10, None, "Services grow.")}),
        (
            BUY + SNAPSHOT + "## 2012-07-05 — TRADE: FB side=buy qty=4\n**Thesis:** Ads.\n",
            IBM | {"FB": (4, None, "Ads.")},
        ),
        (
            '<!--\nopen_positions: [{"symbol": "IBM", "shares": 10, "entry": 98}]\n-->\n\n'
            + BUY
            + SNAPSHOT.replace("\n\n", "\n", 1).replace(
                "$94.50 |", "$94.50 |\n| FB | 1 | 9 | 9 | |"
            ),
            IBM,
        ),
        (
            f"{ROWS}| 2012-07-02 | FB | buy | 9 | 30 | Ads. |\n"
            "| 2012-07-03 | FB | sell | 4 | 33 | A trim. |\n",
            {"FB": (5, None, "Ads.")},
        ),
    ],
)
def test_a_position_gets_only_its_own_thesis_and_stop(tmp_path, log, held):
    assert found(desk_with(tmp_path, {LOG: log})) == held


def test_the_owners_edits_stay_theirs(tmp_path):
    repo = adopted(tmp_path)
    edited = ("CLAUDE.md", "mdmem.toml", LOG)
    repo.write({path: repo.read(path) + "# Not committed.\n" for path in edited})
    repo.cli(*ADOPT)
    assert not any("Not committed" in repo.saved(path) for path in edited)
    assert all("Not committed" in repo.read(path) for path in edited)
    assert "mdmem trade" in repo.read("CLAUDE.md")
    assert "[trading]" in repo.read("mdmem.toml")


def test_rules_behind_a_link_are_told_once(tmp_path):
    repo = desk_with(tmp_path)
    (repo.root / "AGENTS.md").symlink_to("CLAUDE.md")
    repo.git("add", "AGENTS.md")
    repo.git("commit", "-m", "Link the rules")
    repo.cli(*ADOPT)
    assert (repo.root / "AGENTS.md").is_symlink()
    assert repo.saved("CLAUDE.md").count("Trade only through") == 1


def test_a_folder_and_a_memory_branch_are_taken_over_too(tmp_path):
    (folder := Clone(tmp_path / "folder")).write(DESK)
    assert folder.cli("adopt", "--trading", "--broker", "simulated").returncode == 2
    assert not (folder.root / ".git").exists()
    assert found(folder) == IBM
    assert not folder.status()
    hub = Hub(repo := desk_with(tmp_path))
    assert repo.cli(*ADOPT, "--branch", "memory").returncode == 0
    assert "Services grow." in hub.saved(POSITIONS, "memory")
    assert "Trade only through" in repo.cli("run", "open", "--dry-run").stdout
    assert repo.json(*ADOPT, "--branch", "memory")["commit"] is None


def test_a_run_that_is_passed_the_keys_goes_on_and_says_so(desk):
    desk.commit({"routines/own.md": "---\npass_env: [ALPACA_API_KEY]\n---\nTrade.\n"})
    desk.run('mdmem("append", "memory/trade_log.md", "Nothing.")', "own")
    assert "no guardrail holds it" in desk.saved("runs/ledger.md")


@pytest.mark.parametrize(
    ("strategy", "said"),
    [
        ("Hold 4 stocks, at most 12% each.", 'has "at most 12% each"'),
        ("Aim for 8% per stock. Max 12% per stock.", 'has "Max 12% per stock" and "8% per stock"'),
        ("Stay small.", "look for this one"),
    ],
)
def test_the_report_sets_the_strategys_own_size_beside_the_limit(strategy, said):
    rows = _limits(TradingSettings(), strategy).splitlines()
    assert said in next(each for each in rows if "max_position_percent" in each)
