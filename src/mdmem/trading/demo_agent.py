"""The demo's agent. It is no model: it follows the fixed rules in this file.

It is a program of its own, as any agent is. It knows only its prompt and what `mdmem trade` tells
it, and so what it did yesterday reaches it through the memory or not at all.
"""

import datetime as dt
import json
import os
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from typing import Any

STAKE = Decimal("0.15")  # Of equity, for each position.
CUT_AT = Decimal(-7)
TRADES_A_WEEK = 3
LESSON = r"## (\S+) — Falling knives\n.*?Rule: don't buy a stock that is down more than (\d+)%"


def trade(*args: str) -> Any:
    done = subprocess.run(["mdmem", "trade", *args, "--json"], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def change(start: object, end: object) -> Decimal:
    return (Decimal(str(end)) / Decimal(str(start)) - 1) * 100


class Agent:
    def __init__(self, prompt: str) -> None:
        self.memory = dict(
            re.findall(r'(?s)<memory path="memory/(\w+)\.md".*?>\n(.*?)</memory>', prompt)
        )
        self.today, self.time = re.findall(r"It is \w+, (\S+), (\S+) ", prompt)[-1]
        day = dt.date.fromisoformat(self.today)
        self.monday = str(day - dt.timedelta(day.weekday()))
        self.lesson = re.search(LESSON, self.memory.get("lessons", ""), re.DOTALL)

    def pre_market(self) -> str:
        """Buys the deepest five-day dip on the watchlist, unless a lesson says not to."""
        watchlist = re.findall(r"(?m)^Watchlist: (.*)", self.memory["strategy"])[0].split(", ")
        dips = {
            q["symbol"]: change(q["closes"][-6], q["price"]) for q in trade("quote", *watchlist)
        }
        lines = [f"- {symbol}: {dip:+.1f}% in five sessions" for symbol, dip in dips.items()]
        ideas = [s for s in sorted(dips, key=dips.__getitem__) if dips[s] < 0]
        ideas = [s for s in ideas if f"| {s} |" not in self.memory["positions"]]
        decision = "HOLD: no dip to buy."
        if len(self.this_week(r"BUY \d+")) >= TRADES_A_WEEK:
            ideas, decision = [], f"HOLD: {TRADES_A_WEEK} trades this week already."
        if self.lesson and (knives := [s for s in ideas if dips[s] < -int(self.lesson[2])]):
            ideas = [symbol for symbol in ideas if symbol not in knives]
            decision = f"HOLD: passing on {', '.join(knives)}, by the lesson of {self.lesson[1]}."
            lines.append(f"- Ruled out by the lesson of {self.lesson[1]}: {', '.join(knives)}")
        if ideas:
            decision = f"BUY {ideas[0]}: down {-dips[ideas[0]]:.1f}% in five sessions."
        self.add("research_log", "Pre-market", *lines, "", f"Decision: {decision}")
        return decision

    def market_open(self) -> str:
        plan = re.search(
            rf"(?s)## {self.today} — Pre-market.*?Decision: BUY (\w+): (.*?)\n",
            self.memory.get("research_log", ""),
        )
        if not plan:
            self.add("trade_log", "No trade", "This morning's research says to hold.")
            return "No trade."
        symbol, reason = plan.groups()
        equity, price = (
            Decimal(trade("account")["equity"]),
            Decimal(trade("quote", symbol)[0]["price"]),
        )
        order = trade(
            "buy", symbol, str(int(equity * STAKE / price)), "--reason", f"A dip, {reason}"
        )
        self.write_positions(trade("positions"))
        return f"Bought {order['quantity']} {symbol} at ${order['fill_price']}."

    def midday(self) -> str:
        positions, said = trade("positions"), []
        for each in [p for p in positions if change(p["entry_price"], p["price"]) <= CUT_AT]:
            loss = change(each["entry_price"], each["price"])
            trade(
                "sell", each["symbol"], "--reason", f"Down {-loss:.1f}%: the rule is to cut at 7%."
            )
            positions.remove(each)
            said.append(f"Cut {each['symbol']} at {loss:+.1f}%.")
        said += self.account_for_exits(positions, bool(said))
        self.write_positions(positions)
        return " ".join(said) or f"Holding {len(positions)}; nothing to cut."

    def daily_summary(self) -> str:
        account, positions = trade("account"), trade("positions")
        said = self.account_for_exits(positions, sold=False)
        summary = f"Equity ${Decimal(account['equity']):,}, cash ${Decimal(account['cash']):,}."
        self.add("trade_log", "End of day", summary)
        self.write_positions(positions)
        return " ".join([*said, summary])

    def weekly_review(self) -> str:
        equity = Decimal(trade("account")["equity"])
        earlier = re.findall(r"Equity: \$([\d,.]+\d)", self.memory.get("weekly_review", ""))
        capital = re.findall(r"Starting capital: \$([\d,]+)", self.memory["strategy"])
        result = change((earlier or capital)[-1].replace(",", ""), equity)
        grade = "ABCDF"[sum(result < bar for bar in (2, 0, -2, -5))]
        buys, exits = len(self.this_week(r"BUY \d+")), len(self.this_week(r"(?:SELL|STOP) \d+"))
        lines = [f"- Equity: ${equity:,} ({result:+.1f}%)", f"- Buys: {buys}; exits: {exits}"]
        advice = "None."
        if self.lesson and "falling knife" not in self.memory["strategy"]:
            advice = f"Buy no falling knife: down over {self.lesson[2]}% in five sessions."
            with Path("memory/strategy.md").open("a", encoding="utf-8") as strategy:
                strategy.write(f"- {self.today}: {advice}\n")
        self.add("weekly_review", "Week", *lines, f"- Grade: {grade}", f"- Change: {advice}")
        return f"Week {result:+.1f}%, grade {grade}."

    def account_for_exits(self, positions: list[Any], sold: bool) -> list[str]:
        """Logs the stops that filled since the last run, and learns from the first loss."""
        remembered = dict(
            re.findall(r"\| ([A-Z]+) \| \d+ \| ([\d.]+) \|", self.memory["positions"])
        )
        gone = remembered.keys() - {each["symbol"] for each in positions}
        said, lost = [], sold
        for stop in trade("stops") if gone else []:
            symbol, price = stop["symbol"], stop["fill_price"]
            if symbol in gone and price and stop["id"] not in self.memory.get("trade_log", ""):
                result = change(remembered[symbol], price)
                title = f"STOP {stop['quantity']} {symbol} at ${price}"
                self.add("trade_log", title, f"- Order: {stop['id']}", f"- Result: {result:+.1f}%")
                said.append(f"{symbol} was stopped out at {result:+.1f}%.")
                lost = lost or result < 0
        if lost and not self.lesson:
            self.add(
                "lessons",
                "Falling knives",
                f"I bought {', '.join(sorted(gone))} on a dip. The price kept falling.",
                "Rule: don't buy a stock that is down more than 3% in five sessions.",
            )
            said.append("Wrote a lesson.")
        return said

    def this_week(self, title: str) -> list[str]:
        dates = re.findall(rf"## (\S+) — {title}", self.memory.get("trade_log", ""))
        return [date for date in dates if date >= self.monday]

    def add(self, log: str, title: str, *lines: str) -> None:
        with Path(f"memory/{log}.md").open("a", encoding="utf-8") as file:
            file.write("\n".join(["", f"## {self.today} — {title}", *lines, ""]))

    def write_positions(self, positions: list[Any]) -> None:
        lines = ["# Positions", "", f"As of {self.today} {self.time}.", ""]
        lines += ["| Symbol | Shares | Entry | Price | Thesis |", "|---|---|---|---|---|"]
        lines += [
            f"| {p['symbol']} | {p['quantity']} | {p['entry_price']} | {p['price']} | A dip |"
            for p in positions
        ]
        Path("memory/positions.md").write_text("\n".join(lines) + "\n", "utf-8")


if __name__ == "__main__":
    agent = Agent(sys.stdin.buffer.read().decode("utf-8"))
    print(getattr(agent, os.environ["MDMEM_ROUTINE"].replace("-", "_"))())
