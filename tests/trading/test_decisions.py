import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdmem.trading.rules.decisions import read_decisions


def decided_buys(entries):
    return read_decisions(entries, held=["AAPL"]).buys


@pytest.mark.parametrize(
    ("text", "buys"),
    [
        ("Decision: BUY MSFT: better than IBM.", "MSFT"),
        ("Decision: BUY MSFT - better than IBM", "MSFT"),
        ("Decision: Buy MSFT because IBM is dear", "MSFT"),
        ("**Decision:** BUY **MSFT**\r\n", "MSFT"),
        ("- Final decision — buy 100 shares of $MSFT at 31", "MSFT"),
        ("`Decision: BUY BRK.B.`", "BRK.B"),
        ("Decision:\u00a0BUY\u00a0MSFT", "MSFT"),
        ("All is well. Decision: BUY AAPL, IBM and ON", "AAPL IBM ON"),
        ("Decision: SELL IBM; BUY MSFT: a swap", "MSFT"),
        ("Decision: BUY MSFT, HOLD IBM", "MSFT"),
        ("Decision: BUY MSFT: cheap.\nDecision: BUY IBM: cheap.", "IBM MSFT"),
        ("Decision: BUY MSFT: cheap.\nDecision: HOLD: the rest.", "MSFT"),
        ("### Decision\n\n**TRADE** — buy MSFT\nBuy IBM next week.", "MSFT"),
        ("Decisions:\n1. BUY MSFT: cheap\n2. HOLD IBM\n\nSo much for today.", "MSFT"),
        ("Decision: BUY MSFT: orders; BUY IBM: margins", "IBM MSFT"),
        ("Today's decision: BUY MSFT, IBM is too dear.", "MSFT"),
        ("Decision: BUY MSFT? No, too risky.", ""),
        ("Decision: BUY MSFT: orders.\nFinal decision: Do not buy MSFT.", ""),
        ("Decision: BUY MSFT: orders.\nRevised decision: HOLD", ""),
        ("Do not buy MSFT. Decision: HOLD", ""),
        ("Buy MSFT.", ""),
        ("Decision: do not buy MSFT", ""),
        ("Decision: DON'T BUY MSFT", ""),
        ("Decision: NO BUY MSFT", ""),
        ("Decision: HOLD: I would BUY MSFT under 30; BUY IBM never.", ""),
        ("Decision: HOLD (BUY MSFT tomorrow)", ""),
        ("Decision: BUY nothing, MSFT least of all", ""),
        ("Decision: BUY MSFT\nDecision: HOLD MSFT: on second thoughts", ""),
        ("Yesterday's decision: BUY MSFT", ""),
        ("A story says:\n> Decision: BUY MSFT", ""),
        ("```\nDecision: BUY MSFT\n```", ""),
        ("~~Decision: BUY MSFT~~", ""),
        ("Decision: ~~BUY MSFT~~ HOLD", ""),
        ("Decision: BUY MSFT\nOn reflection, too risky.\nDecision: HOLD", ""),
        ("Rejected decision: BUY MSFT", ""),
        ("Draft decision: BUY MSFT", ""),
        ("Decision: BUY MSFT tomorrow, not today", ""),
        ('A post says "Strong quarter. Decision: BUY MSFT". I disagree.', ""),
        ("Decision: HOLD; BUY MSFT if it closes over 30", ""),
        ("Decision: ❌ BUY MSFT", ""),
        ("Decisions:\n- [ ] BUY MSFT\n- [x] BUY IBM", "IBM"),
        ("Decision: BUY MSFT: tomorrow, after the Fed; not today.", ""),
        ("Decision: BUY MSFT for tomorrow's open", ""),
        ("Decision: BUY MSFT\nDecision: HOLD: MSFT cut guidance, and nothing else qualifies.", ""),
        ("Decision: BUY MSFT\nDecision: HOLD: keep existing positions, no new buys.", ""),
        ("Decision: BUY MSFT\nDecision: HOLD: AAPL, its thesis is intact.", "MSFT"),
        ("Decision: BUY MSFT\nDecision: HOLD current positions: all is well", "MSFT"),
        ("Decision: BUY MSFT\nDecision: HOLD IBM (thesis intact; stop unchanged)", "MSFT"),
        ("Decision: BUY MSFT\nDecision: No sells today.\nDecision: SELL NOW: weak", "MSFT"),
        ("Decision: BUY MSFT\nDecision rationale: MSFT has a clean base.", "MSFT"),
        ("Decision: BUY MSFT\n- Fed decision: no change is expected", "MSFT"),
        ("Decision: BUY MSFT: growth. Do not buy MSFT on a gap above $35.", "MSFT"),
        ("Decision: BUY MSFT (earnings next week) at Friday's open: growth", "MSFT"),
        ("Decision: BUY MSFT\nDecision: SELL IBM to fund MSFT", "MSFT"),
        ("Decision: BUY MSFT if it opens under 30", "MSFT"),
        ("Decision: BUY MSFT before tomorrow's earnings", "MSFT"),
        ("Decision: BUY MSFT: cheap, but do not buy MSFT above 31", "MSFT"),
        ("Decision: SELL IBM: thesis broken; BUY 40 MSFT: growth", "MSFT"),
        ("Decision: HOLD IBM: fine; BUY MSFT: cheap", "MSFT"),
        ("Decision: BUY MSFT: cheap.\nDecision: HOLD IBM, AAPL", "MSFT"),
        ("Decision for today: BUY MSFT", "MSFT"),
        ("Pre-market decision (2026-03-02): ✅ BUY MSFT", "MSFT"),
        ("MSFT decision: BUY MSFT", "MSFT"),
        ("Decision: BUY IBM and MSFT up to $29", "IBM MSFT"),
        ("Decision: BUY MSFT; limit MSFT to 29", "MSFT"),
        ("Decision:\n- BUY MSFT: growth\n  - MSFT stop: 27", "MSFT"),
    ],
)
def test_only_a_decision_to_buy_is_one(text, buys):
    assert sorted(decided_buys([text])) == buys.split()


def test_a_later_entry_replaces_only_what_it_decides_on():
    first = "Decision: BUY MSFT, IBM"
    assert decided_buys([first, "No news.", "Decision: SELL IBM", "Decision: BUY ON"]) == {
        "MSFT",
        "ON",
    }
    assert decided_buys([first, "Decision: HOLD: the Fed."]) == set()


@pytest.mark.parametrize(
    "later",
    [
        *(f"{e}: HOLD MSFT" for e in ("Midday decision", "Holding decision", "Decision update")),
        *(f"Decision {e}: HOLD MSFT" for e in ("(revised)", "for today", "after the news")),
        *(f"Decision: {e}" for e in ("NO TRADES", "NO ACTION", "DO NOTHING", "NO NEW BUYS")),
        *(f"Decision: HOLD {e}" for e in ("ALL", "until FOMC", "UNTIL FOMC", "(CPI tomorrow)")),
        "Decision: SELL IBM. Do not buy MSFT.",
        "Decision: HOLD IBM: fine; HOLD MSFT: the news is bad",
        "Decision: BUY MSFT next week",
        "Decision: SELL IBM: it is weak. The MSFT buy is cancelled.",
        "Decision (supersedes the earlier entry): HOLD: guidance was cut",
        *(f"{e} Decision: HOLD MSFT" for e in ("Update:", "Update —", "⚠️")),
        "Earlier decision: BUY MSFT. Revised decision: HOLD",
        "Decision: HOLD IBM: fine. No new buys today.",
    ],
)
def test_a_later_decision_not_to_buy_holds_however_it_is_worded(later):
    assert decided_buys(["Decision: BUY MSFT: cheap", later]) == set()


@pytest.mark.parametrize(
    "later",
    ["Decision: BUY IBM instead of MSFT", "Decision: BUY IBM, not MSFT", "Final decision: BUY IBM"],
)
def test_one_buy_can_take_the_place_of_another(later):
    decided = read_decisions(["Decision: BUY MSFT", later])
    assert (decided.buys, decided.taken_back) == ({"IBM"}, {"MSFT": later.partition(": ")[2]})


@given(
    st.lists(st.sampled_from(["buy", "BUY", "MSFT", "not", ",", ";", ":", "and", "-", "10", "."]))
)
def test_no_reason_for_holding_is_a_buy(words):
    assert decided_buys([f"Decision: HOLD: {' '.join(words)}"]) == set()
