"""Tells the owner what the desk has taken over, and what it will do with that."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import fill, shorten

from mdmem.config.model import CONFIG
from mdmem.errors import listed
from mdmem.store.files.base import FileSet
from mdmem.terminal.output import table
from mdmem.trading.adopting.mapping import DeskFile
from mdmem.trading.adopting.statements import StatedHolding
from mdmem.trading.brokers.registry import SIMULATED, load_broker
from mdmem.trading.settings import TradingSettings

LIMITS = {
    "max_positions": r"(?:max\w*|at most|up to)\W+[\d–-]+ (?:\w+ )?positions|max\w* positions\W+\d",
    "max_trades_per_week": r"\d+ (?:new )?(?:trades|buys)(?: per | a |/)week",
    "max_position_percent": (
        r"(?:\b(?:max\w*|at most|up to)\W+)?\d+% (?:of \w+ )?per (?:position|stock)"
        r"|\b(?:max\w*|at most|up to)\W+\d+% each|position (?:size|cost)\W+\d+%"
    ),
    "stop_percent": r"\d+% trailing stop|trailing stop\W+\d+%",
    "cut_percent": r"\bcut\b.{0,40}\d+%",
}
"""The limits to look over, each with the way in which a strategy tends to state it."""


@dataclass(frozen=True, slots=True)
class AdoptedDesk:
    """Says what `adopt --trading` found, as `--json` gives it."""

    broker: str
    files: list[DeskFile]
    review_routine: str
    positions: list[StatedHolding]
    positions_from: str
    keys_taken_from: list[str]
    instructed: list[str]
    """The rules files that get the section on `mdmem trade`."""
    notes: list[str]


def desk_in_words(
    desk: AdoptedDesk, settings: TradingSettings, files: FileSet, is_running: bool
) -> str:
    account = "" if desk.broker == SIMULATED else ", LIVE" if settings.live else ", on paper"
    rows = [
        [f"  {each.key}", each.path, f"{'new: ' if each.is_new else ''}{each.reason}"]
        for each in desk.files
    ]
    rows.append(["  review_routine", desk.review_routine, "no other may change the strategy"])
    parts = [f"The desk, at {desk.broker}{account}:", table(rows), _positions(desk)]
    sections = {
        "Look these over:": _doubts(desk, settings),
        "The agent:": _agent(desk, files),
        "The first run or `mdmem trade reconcile`:": ()
        if is_running
        else _first_reconcile(desk.positions, settings),
    }
    for title, sentences in sections.items():
        lines = [
            fill(each, 100, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
            for each in sentences
        ]
        parts += ["\n".join([title, *lines])] if lines else []
    parts += [
        "These limits hold, whatever the strategy says. To change one, edit [trading] in "
        f"{CONFIG}\n"
        "and run `mdmem save --rules`, before the first run:",
        _limits(settings, files.text_if_any(settings.strategy) or ""),
    ]
    return "\n\n".join(parts)


def _positions(desk: AdoptedDesk) -> str:
    if not desk.positions:
        return "No open position was found. Any that the broker has is taken on without a thesis."
    rows = [
        [
            f"  {each.symbol}",
            *(f"{value:f}" if value else "-" for value in (each.shares, each.entry, each.stop)),
            shorten(each.thesis, 56, placeholder="…") or "-",
        ]
        for each in desk.positions
    ]
    header = ["  Symbol", "Shares", "Entry", "Stop", "Thesis"]
    return f"Open positions, by {desk.positions_from}:\n\n{table([header, *rows])}"


def _doubts(desk: AdoptedDesk, settings: TradingSettings) -> Iterator[str]:
    for each in (each for each in desk.files if each.others):
        yield (
            f"`{each.key}` could also be {listed(list(each.others))}. If so, change it under "
            "[trading]."
        )
    yield from desk.notes
    if blank := [each.symbol for each in desk.positions if not each.thesis]:
        yield (f"No thesis is known for {', '.join(blank)}. Write it in {settings.positions}.")


def _agent(desk: AdoptedDesk, files: FileSet) -> Iterator[str]:
    if desk.instructed:
        yield f"Is told to use `mdmem trade`, in a new section of {listed(desk.instructed)}."
    if keys := load_broker(desk.broker).variables:
        places = listed(desk.keys_taken_from) if desk.keys_taken_from else ""
        taken = f"They leave `pass_env` in {places}. " if places else ""
        yield f"Is not given the broker's keys. {taken}Set {listed(list(keys))} where mdmem runs."
        has = "Has a shell, with which it" if "shell" in files.config.allow else "With a shell, it"
        yield f"{has} could still reach them. `mdmem trade` needs no `shell` under `allow`."
        yield (
            "Is not guarded where your old scheduler starts it, or runs your scripts, with the "
            "keys. Turn that off."
        )


def _first_reconcile(held: list[StatedHolding], rules: TradingSettings) -> Iterator[str]:
    steps = "".join(f", by {trail}% from a gain of {gain}%" for gain, trail in rules.tighten)
    yield f"Corrects {rules.positions} by the broker. It keeps the theses of what is still held."
    if held and not rules.live:
        yield "Looks at the paper account. If these are held in a live one, set `live` first."
    yield (
        "Gives every stock in the account a stop, whoever bought it. None is lower than the "
        "broker's own, or else than the one above if the price is still over that. It trails by "
        f"{rules.stop_percent}%{steps}."
    )
    losers = [
        f"{each.symbol} ({(each.price / each.entry - 1) * 100:.1f}%)"
        for each in held
        if each.price and each.entry and each.price <= each.entry * (1 - rules.cut_percent / 100)
    ]
    unpriced = [each.symbol for each in held if not (each.price and each.entry)]
    unknown = f" They give no gain or loss for {', '.join(unpriced)}." if unpriced else ""
    yield (
        f"SELLS each stock that is down {rules.cut_percent}% or more, if the market is open. By "
        f"the last prices in your files, that is {', '.join(losers) or 'none'}.{unknown}"
    )
    if len(held) >= rules.max_positions:
        yield (
            f"Sells nothing to get from {len(held)} positions to under {rules.max_positions}, "
            "but no new one is opened until then."
        )


def _limits(settings: TradingSettings, strategy: str) -> str:
    rows = []
    for key, form in LIMITS.items():
        found = re.findall(form, re.sub(r"[*`]", "", strategy), re.IGNORECASE)
        by_figures = {tuple(re.findall(r"\d+", each)): f'"{each}"' for each in reversed(found)}
        quoted = " and ".join([*by_figures.values()][-2:])
        said = f"# the strategy has {quoted}" if found else "# look for this one in the strategy"
        rows.append([f"  {key} = {getattr(settings, key)}", said])
    if settings.require_research:
        rows.append(["  require_research = true", "# a buy needs a line `Decision: BUY SYMBOL`"])
    return table(rows)
