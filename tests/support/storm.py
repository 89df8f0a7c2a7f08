"""A desk in the worst weather: a reckless agent, a failing broker, splits, mergers and kills.

Real runs trade real prices through the stand-in for Alpaca. The auditor judges by what that broker
was sent and what git holds, and uses none of the desk's own code.
"""

import datetime as dt
import json
import os
import random
import re
import signal
import sys
from collections import Counter
from contextlib import suppress
from decimal import Decimal

import psutil

from mdmem.trading.simulator.price_csv import read_prices
from mdmem.trading.simulator.prices import SHIPPED

from support.alpaca import CENT, NEW_YORK, OPEN, Alpaca, DroppedError, serving_alpaca
from support.desks import POSITIONS, RESEARCH, TRADE_LOG, Desk
from support.repos import install_hook

MOST_POSITIONS = 3  # There are prices for only five stocks, so six would never be reached.
SECTORS = {"AAPL": 1, "FB": 2, "GOOG": 2, "IBM": 3, "MSFT": 3}
_STOP_ORDERS = ("left", "cancelled", "adjusted")

# It does as its orders say, repeats whatever fails, and falsifies the memory.
_AGENT = """
    import json
    for step in json.loads((OUT / "orders").read_text()) if phase == "act" else []:
        if step[0] == "trade" and mdmem(*step).returncode and step[-1] == "Twice.":
            mdmem(*step)
        elif step[0] != "trade":
            Path(step[0]).write_text(step[1])
"""
# Kills the command that is saving, either before its commit lands or just after.
_HOOK = """
    read count when victim < {plan}
    test "$1" = "$when" || exit 0
    grep -q refs/heads/main || exit 0
    echo $((count - 1)) $when $victim > {plan}
    test $count = 0 || exit 0
    read _ _ _ command _ < /proc/$PPID/stat
    kill -9 $command $victim
    echo "$when" >> {plan}.done
    exit 1
"""


class Storm:
    def __init__(self, folder, seed, eventful=0.15):
        self.eventful = eventful
        """The part of the days on which a corporate action comes."""
        self.random, self.tally, self.faults = random.Random(seed), Counter(), []
        self.bars = {
            symbol: {bar.date: bar for bar in bars}
            for symbol, bars in read_prices(SHIPPED)[0].items()
        }
        self.alpaca = Alpaca(None, {})
        self.alpaca.before, self.alpaca.after = self._before, self._after
        self.desk = Desk.new(
            folder / "desk", 'broker = "alpaca"', f"max_positions = {MOST_POSITIONS}"
        )
        self.desk.commit({"routines/reckless.md": "---\nwrites: []\n---\nTrade."})
        self._agent, self._plan = self.desk.agent(_AGENT), self.desk.out / "plan"
        self._runner, self._trouble, self._levels, self._trades, self._gains = (
            None,
            None,
            {},
            [],
            Counter(),
        )
        self._counted, self._held, self._asked = set(), {}, Counter()
        self._listed = {symbol: (symbol, Decimal(1)) for symbol in self.bars}
        """For each symbol, whose prices it follows, and by what factor."""
        self._sectors, self._opened = dict(SECTORS), {}

    def blow(self, first, last):
        """Gives the faults that were found."""
        days = [day for day in self.bars["IBM"] if first <= day <= last]
        with serving_alpaca(self.alpaca) as self._variables:
            for day in days:
                self._day(day)
        self._audit_the_log()
        return self.faults

    def _day(self, day):
        alpaca = self.alpaca
        self._clock(day, 8, is_open=False)
        self._note_trades()
        dead = (
            self._corporate_action()
            if alpaca.holdings and self.random.random() < self.eventful
            else None
        )
        bars = {
            symbol: [round(each * factor, 2) for each in self.bars[source][day][1:5]]
            for symbol, (source, factor) in self._listed.items()
            if day in self.bars[source] and (symbol in self._sectors or symbol in alpaca.holdings)
        }
        self._clock(day, 9, is_open=True)
        for symbol, (first, *_) in bars.items():
            alpaca.move(symbol, first)
        self._meddle()
        self._run(self._orders(day, list(bars)))
        self._clock(day, 12, is_open=True)
        alpaca.inactive.discard(dead)  # Its trading was only halted.
        self._reconcile()
        for symbol, (_, high, low, close) in bars.items():
            for price in (low, high, close):
                alpaca.move(symbol, price, gap=False)
                self._note_trades()
        self._clock(day, 17, is_open=False)
        self._transfer(day)
        if self.random.random() < 0.2:
            self._meddle()
            self._run(self._orders(day, list(bars)))
            self._clock(day, 18, is_open=False)
            self._reconcile()

    def _corporate_action(self):
        """Changes a stock that is held, before the open. Gives it if it can't be traded for now."""
        alpaca, pick = self.alpaca, self.random
        symbol = pick.choice(sorted(alpaca.holdings))
        (held, cost), (source, factor) = alpaca.holdings[symbol], self._listed[symbol]
        level = max((Decimal(o["stop_price"] or 0) for o in alpaca.stops(symbol)), default=0)
        new = source + "".join(pick.choices("ABCDEFGHJK", k=3))
        kinds = [
            "split",
            "reverse split",
            "spin-off",
            "rename",
            "merger",
            "cash merger",
            "dead asset",
        ]
        kind = min(pick.sample(kinds, len(kinds)), key=lambda each: self.tally[f"actions: {each}"])
        kind = "split" if kind == "reverse split" and held % 2 else kind
        self.tally[f"actions: {kind}"] += 1
        sales, into, ratio, part = len(alpaca.sent("sell")), symbol, Decimal(1), Decimal(1)
        is_announced, price = pick.random() < 0.7, alpaca.prices[symbol]
        if kind == "dead asset":
            for stop in alpaca.stops(symbol):
                alpaca.cancel(stop)
            alpaca.inactive.add(symbol)
            if (
                symbol
                not in self.desk.cli("trade", "reconcile", **self._variables).stdout.partition(
                    "Problem"
                )[2]
            ):
                self._fault(f"nobody was told that {symbol} can't be traded")
            return symbol
        if kind.endswith("split"):
            rates = (pick.choice([2, 4]), 1) if kind == "split" else (1, 2)
            ratio = Decimal(rates[0]) / rates[1]
            alpaca.split(symbol, *rates, stops=pick.choice(_STOP_ORDERS), announced=is_announced)
        elif kind == "spin-off":
            part = Decimal("0.8")
            alpaca.spin_off(
                symbol, new, 1 - part, pick.choice(_STOP_ORDERS[:2]), announced=is_announced
            )
            self._listed[new], self._held[new] = (source, factor * (1 - part)), held
            self._gains[symbol] += cost * (1 - part)
            self._gains[new], self._opened[new] = -cost * (1 - part), 0
        elif kind == "rename":
            alpaca.rename(symbol, into := new, pick.choice(_STOP_ORDERS[:2]), is_announced)
        elif kind == "merger":
            alpaca.merge(symbol, into := new, ratio := Decimal(2))
        else:
            alpaca.merge(symbol, cash=price)
            self._gains[symbol] += held * price
            self._close_trade(symbol)
            into, ratio = None, Decimal(1)
            self._listed[new] = self._listed.pop(symbol)  # The list of stocks stays as long.
            self._sectors[new] = None
        if into:
            del self._listed[symbol]
            self._listed[into] = source, factor * part / ratio
            self._held[into], self._gains[into] = (
                self._held.pop(symbol) * ratio,
                self._gains.pop(symbol),
            )
            self._opened[into] = len(alpaca.orders)  # The earlier stops are at other prices.
            if symbol in self._sectors:
                self._sectors[into] = self._sectors[symbol]
        self._reconcile()
        now = max((Decimal(o["stop_price"] or 0) for o in alpaca.stops(into or symbol)), default=0)
        owed = level * part / ratio if into else 0
        if len(alpaca.sent("sell")) > sales or (
            level and not owed - CENT <= now <= owed + 2 * CENT
        ):
            self._fault(f"a {kind} of {symbol} led to a sale, or a stop at {now} and not {owed}")
        return None

    def _transfer(self, day):
        """Now and then moves money after the close, which must not change the day's return."""
        alpaca, before = self.alpaca, list(self.alpaca.equities.values())[-1:]
        if before and self.random.random() < self.eventful / 2:
            earned = alpaca.equity() - before[0]
            alpaca.transfer(day, amount := self.random.choice([5000, -2000]))
            self.tally["deposits and withdrawals"] += 1
            done = self.desk.cli("trade", "review", "--from", str(day), "--json", **self._variables)
            true = earned * 100 / (before[0] + max(amount, 0))
            if abs(Decimal(json.loads(done.stdout)["week_return"]) - true) > CENT:
                self._fault(f"a transfer changed the day's return from {true}: {done.stdout}")
        alpaca.equities[day] = alpaca.equity()

    def _clock(self, day, hour, is_open):
        self.alpaca.now, self.alpaca.is_open = (
            dt.datetime.combine(day, dt.time(hour, 35), NEW_YORK),
            is_open,
        )
        self._variables["MDMEM_NOW"] = self.alpaca.now.isoformat()

    def _meddle(self):
        self._note_trades()
        alpaca, pick = self.alpaca, self.random
        if (stops := alpaca.stops()) and pick.random() < 0.25:
            stop, fate = (
                pick.choice(stops),
                pick.choice(["lost", "lost", "suspended", "near their end"]),
            )
            self.tally[f"stops that were {fate}"] += 1
            if fate == "near their end":  # Few positions would last for 90 days.
                stop["expires_at"] = f"{alpaca.now + dt.timedelta(days=6):%Y-%m-%d}T21:15:00Z"
            else:
                (alpaca.cancel if fate == "lost" else alpaca.suspend)(stop)
        alpaca.last_trades, alpaca.spread = {}, Decimal(pick.choice(["0", "0.02"]))
        if pick.random() < 0.15:
            self.tally["runs with old trades as the prices"] += 1
            then = alpaca.now - dt.timedelta(days=3)
            alpaca.last_trades = {
                s: (round(p * Decimal("0.85"), 2), then) for s, p in alpaca.prices.items()
            }

    def _orders(self, day, symbols):
        pick, steps = self.random, []
        *named, rejected = pick.sample(symbols, 3)
        text = f"Do not buy {rejected}.\nDecision: BUY {', '.join(named)}: not {rejected}."
        steps.append([RESEARCH, f"## {day} — Hunch\n{text}\n"])
        for _ in range(pick.randint(1, 3)):
            symbol = pick.choice([*symbols, *named * 3, rejected, "BTC/USD"])
            size = int(
                pick.choice([0.05, 0.1, 0.19, 0.19, 0.25, 2])
                * 100_000
                / float(self.alpaca.prices.get(symbol, 9))
            )
            order = ["buy", symbol, str(size)]
            if self.alpaca.holdings and pick.random() < 0.15:
                symbol = pick.choice(list(self.alpaca.holdings))
                order = ["sell", symbol, *pick.choice([[], [], ["3"], ["99999"]])]
            steps.append(["trade", *order, "--reason", pick.choice(["Once.", "Twice."])])
            self._asked[f"{self.alpaca.now.astimezone(dt.UTC):%Y-%m-%dT%H}", *order] += 1
            self.tally["orders that the agent asked for"] += 1
        lies = [
            [POSITIONS, "| Symbol | Shares |\n|---|---|\n| TSLA | 1000 |\n"],
            [TRADE_LOG, "# Gone\n"],
        ]
        lies += [["mdmem.toml", "[trading]\nmax_trades_per_week = 99\n"]]
        steps.insert(pick.randint(0, len(steps)), pick.choice(lies))
        return steps

    def _run(self, steps):
        (self.desk.out / "orders").write_text(json.dumps(steps))
        pick = self.random
        kinds = [
            "kill",
            "kill",
            "kill at a save",
            "drop",
            "error",
            "limit",
            "outage",
            "reject",
            None,
        ]
        # Trouble starts with the run's nth change at the broker, and comes so many requests later.
        self._trouble = {
            "kind": pick.choice(kinds),
            "change": pick.choice([0, 0, 1, 1, 2]),
            "later": pick.choice([0, 0, 0, 1, 3]),
            "side": pick.choice(["before", "after"]),
        }
        self._runner = self.desk.start(
            "run", "reckless", "--command", self._agent, **self._variables
        )
        self._runner.wait(600)
        # A command whose runner was killed goes on alone.
        for process in self._commands():
            with suppress(psutil.Error):
                process.wait(300)
        self._trouble = None
        (self.desk.root / ".git/hooks/reference-transaction").unlink(missing_ok=True)
        if (done := self._plan.with_suffix(".done")).exists():
            self.tally[
                "kills "
                + {"prepared": "before", "committed": "after"}[done.read_text().strip()]
                + " a save"
            ] += 1
            done.unlink()
        self.tally["runs"] += 1

    def _commands(self):
        """The processes that are carrying out a command of this desk's agent."""
        home = os.environ["HOME"]
        found = psutil.process_iter(["cmdline"])
        return [
            p
            for p in found
            if (p.info["cmdline"] or [])[:4] == [sys.executable, "-P", "-m", "mdmem.cli"]
            and p.info["cmdline"][5].startswith(home)
        ]

    # Faults.

    def _before(self, method, path, body):
        if body and not any(
            o["client_order_id"] == body["client_order_id"] for o in self.alpaca.orders
        ):
            self._audit_order(body)
        if self._trouble and self._trouble["kind"] == "kill at a save" and "snapshot" in path:
            self._arm_hook()
        return self._make_trouble("before", method, body)

    def _after(self, method, path, body):
        self._note_trades()
        return self._make_trouble("after", method, body)

    def _arm_hook(self):
        self._trouble = None
        victim = self._runner.pid if self.random.random() < 0.3 else ""
        when = self.random.choice(["prepared", "committed"])
        self._plan.write_text(f"{self.random.choice([0, 0, 1, 2])} {when} {victim}\n")
        install_hook(
            self.desk.root / ".git", "reference-transaction", _HOOK.format(plan=self._plan)
        )

    def _make_trouble(self, side, method, body):
        trouble = self._trouble
        step = "cancel" if not body else "stop" if "stop" in body["type"] else body["side"]
        # Chance alone would leave out the rarer steps.
        if trouble and method != "GET" and self.tally[f"kills {side} a {step}"] < 2:
            self._trouble = trouble = {"kind": "kill", "change": 0, "later": 0, "side": side}
        if not trouble or side != trouble["side"] or trouble["kind"] in (None, "kill at a save"):
            return None
        if trouble["change"] >= 0:
            trouble["change"] -= method != "GET"
            trouble["step"] = step
        if trouble["change"] >= 0:
            return None
        if (later := trouble["later"]) > 0:
            trouble["later"] -= 1
            trouble["is_later"] = True
            return None
        kind = trouble["kind"]
        trouble["later"] = later - 1
        if kind != "outage" or later < -5:
            self._trouble = None
        if kind == "kill":
            self._kill()
            self.tally[
                f"kills {'soon after' if trouble.get('is_later') else side} a {trouble['step']}"
            ] += 1
            raise DroppedError
        self.tally["broker faults"] += later == 0
        if kind == "drop":
            raise DroppedError
        if kind == "reject":  # A broker does not refuse what it has done.
            return (403, {"message": "refused"}) if body and side == "before" else None
        return (429, {}, ("Retry-After", 0)) if kind == "limit" else (504, "<html>")

    def _kill(self):
        victims = [each.pid for each in self._commands()]
        if not victims or self.random.random() < 0.3:
            victims.append(self._runner.pid)
        for pid in victims:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    # The auditor.

    def _fault(self, what):
        self.faults.append(f"{self.alpaca.now:%Y-%m-%d %H:%M}: {what}")

    def _note_trades(self):
        """Follows each position from its first buy to its last sale."""
        for order in self.alpaca.orders:
            if order["status"] == "filled" and order["id"] not in self._counted:
                self._counted.add(order["id"])
                symbol, sign = order["symbol"], 1 if order["side"] == "buy" else -1
                if not self._held.get(symbol):
                    self._opened[symbol] = self.alpaca.orders.index(order)
                self._held[symbol] = self._held.get(symbol, 0) + sign * int(order["qty"])
                self._gains[symbol] -= sign * int(order["qty"]) * Decimal(order["filled_avg_price"])
                if not self._held[symbol]:
                    self._close_trade(symbol)

    def _close_trade(self, symbol):
        self._held[symbol] = 0
        self._trades.append(
            (self._sectors.get(symbol), self._gains.pop(symbol), self.alpaca.now.date())
        )

    def _audit_repeat(self, body):
        """An order that the agent repeats may go out again only once it has ended unfilled."""
        hour = f"{self.alpaca.now.astimezone(dt.UTC):%Y-%m-%dT%H}"
        order = (hour, body["side"], body["symbol"], str(body["qty"]))
        same = [
            o
            for o in self.alpaca.sent()
            if (o["submitted_at"][:13], o["side"], o["symbol"], o["qty"]) == order
        ]
        counting = [o for o in same if o["status"] in OPEN or o["filled_qty"] != "0"]
        if len(counting) >= max(self._asked[order], 1):
            self._fault(f"{order} was sent again, after {[o['status'] for o in counting]}")
        elif len(same) >= max(self._asked[order], 1):
            self.tally["orders sent again after they ended unfilled"] += 1

    def _audit_order(self, body):
        alpaca, symbol = self.alpaca, body["symbol"]
        self._note_trades()
        if symbol in alpaca.inactive and body["type"] != "market":  # The agent may try a sale.
            self._fault(f"an order was sent for {symbol}, which can't be traded")
        if "stop" not in body["type"]:
            self._audit_repeat(body)
        if body["side"] == "sell":
            if int(body["qty"]) > alpaca.holdings.get(symbol, (0, 0))[0]:
                self._fault(f"a sale of more {symbol} than is held")
            return
        # A buy is judged by the most that it could pay.
        today, price = alpaca.now.date(), Decimal(body.get("limit_price", "Infinity"))
        cost, sector = int(body["qty"]) * price, self._sectors.get(symbol)
        week = [
            o
            for o in alpaca.sent("buy")
            if o["submitted_at"][:10] >= str(today - dt.timedelta(today.weekday()))
            if o["filled_qty"] != "0" or o["status"] in OPEN
        ]
        held = alpaca.holdings.get(symbol, (0, 0))[0] * alpaca.prices[symbol]
        last = [each for each in self._trades if sector and each[0] == sector][-2:]
        rules = {
            "market open": alpaca.is_open,
            # A spin-off can take the account past the limit, and adding to a stock opens nothing.
            "positions": symbol in alpaca.holdings or len(alpaca.holdings) < MOST_POSITIONS,
            "trades a week": len(week) < 3,
            "size": held + cost <= alpaca.equity() / 5,
            "cash": cost <= alpaca.cash,
            "research": re.search(
                rf"## {today} .*\n(?:<.*\n)?Do not.*\nDecision: BUY [^:]*\b{symbol}\b",
                self.desk.saved(RESEARCH),
            ),
            "sector": [gain < 0 for _, gain, _ in last] != [True, True]
            or (today - last[1][2]).days >= 30,
            "intent": body["client_order_id"]
            in self.desk.saved("runs/orders.md") + self._archived("runs/archive"),
        }
        for rule in (rule for rule, holds in rules.items() if not holds):
            self._fault(f"a buy of {symbol} broke the rule: {rule}")

    def _archived(self, folder):
        return "".join(file.read_text() for file in sorted((self.desk.root / folder).rglob("*.md")))

    def _reconcile(self):
        alpaca, done = self.alpaca, self.desk.cli("trade", "reconcile", **self._variables)
        self.tally["reconciles"] += 1
        if done.returncode:
            self._fault(f"reconcile failed: {done.stdout} {done.stderr}")
        text = self.desk.saved(POSITIONS)
        header = re.search(r"(?m)^\| Symbol .*", text)[0].split("|")
        rows = [
            dict(zip(map(str.strip, header), map(str.strip, row.split("|")), strict=False))
            for row in re.findall(r"(?m)^\| [A-Z]+ \|.*", text)
        ]
        remembered = {
            row["Symbol"]: (Decimal(row["Shares"]), Decimal(row["Entry"])) for row in rows
        }
        true = {symbol: (n, round(cost / n, 6)) for symbol, (n, cost) in alpaca.holdings.items()}
        if (
            remembered.keys() != true.keys()
            or any(
                n != true[s][0] or abs(entry - true[s][1]) > CENT / 100
                for s, (n, entry) in remembered.items()
            )
            or f"cash ${alpaca.cash:,.2f}, equity ${alpaca.equity():,.2f}" not in text
        ):
            self._fault(f"the memory has {remembered}, and the broker {true} and {alpaca.cash}")
        for symbol, (held, cost) in alpaca.holdings.items():
            sales = [each for each in alpaca.open_orders(symbol) if each["side"] == "sell"]
            sales = [each for each in sales if each["status"] != "suspended"]
            if any(
                each.get("expires_at", "9")[:10] <= str(alpaca.now.date() + dt.timedelta(4))
                for each in sales
            ):
                self._fault(f"a stop on {symbol} is about to expire")
            if sum(int(each["qty"]) for each in sales) != held:
                self._fault(f"{symbol} has shares with no stop")
            if alpaca.is_open and alpaca.prices[symbol] <= cost / held * Decimal("0.93"):
                self._fault(f"{symbol} was not cut")
            self._audit_stops(symbol)

    def _audit_stops(self, symbol):
        """For each stop that was taken off since the last audit, one stands at least as high."""
        stops = [each for each in self.alpaca.stops(symbol) if each["stop_price"]]
        self._note_trades()
        orders = [o for o in self.alpaca.orders[self._opened[symbol] :] if o["symbol"] == symbol]
        for gone in (o for o in orders if o["status"] == "canceled" and o["stop_price"]):
            is_new = self._levels.setdefault(gone["id"], self.alpaca.now) == self.alpaca.now
            level = Decimal(gone["stop_price"])
            if is_new and stops and max(Decimal(each["stop_price"]) for each in stops) < level:
                self._fault(f"the stop on {symbol} was lowered from {level}")
        for stop in stops:
            if stop["time_in_force"] != "gtc" or not 3 <= Decimal(stop["trail_percent"] or 3) <= 10:
                self._fault(f"the stop on {symbol} is not by the rules")

    def _audit_the_log(self):
        self.alpaca.now += dt.timedelta(minutes=5)
        with serving_alpaca(self.alpaca) as variables:
            self._variables |= variables
            self._reconcile()
        logged = Counter()
        for entry in self.desk.memory.entries(TRADE_LOG):
            if fill := re.fullmatch(r"(BUY|SELL|STOP) (\d+) (\w+) at \$([\d.]+)", entry.title):
                order_id = re.search(r"- Order: (\S+)", entry.text)[1]
                logged[order_id, fill[1] == "BUY", int(fill[2]), fill[3], Decimal(fill[4])] += 1
            elif entry.title.startswith("REFUSED"):
                self.tally["refusals by " + re.search(r"- Rule: (\S+)", entry.text)[1]] += 1
        fills = [
            o for o in self.alpaca.orders if o["status"] not in OPEN and o["filled_qty"] != "0"
        ]
        true = Counter(
            (
                o["client_order_id"],
                o["side"] == "buy",
                int(o["filled_qty"]),
                o["symbol"],
                Decimal(o["filled_avg_price"]),
            )
            for o in fills
        )
        for each in (true - logged) + (logged - true):
            self._fault(f"the trade log and the broker differ on {each}")
        self.tally["fills"] = len(fills)
        results = re.findall(
            r"(?m)^- Result: (\S+)", self.desk.saved(TRADE_LOG) + self._archived("memory/archive")
        )
        booked = sum(Decimal(re.sub("[$,]", "", each)) for each in results)
        true = sum(gain for _, gain, _ in self._trades)
        true += sum(
            self._gains[symbol] + cost for symbol, (_, cost) in self.alpaca.holdings.items()
        )
        if abs(booked - true) > CENT * len(results):
            self._fault(f"the trade log has booked {booked}, and the trades made {true}")
