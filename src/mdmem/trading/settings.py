"""Reads and checks the table `[trading]` in `mdmem.toml`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from mdmem.config.model import CONFIG, Config
from mdmem.errors import UsageError, did_you_mean
from mdmem.paths import clean_pattern
from mdmem.store.branch.home import HomeBranch
from mdmem.trading.brokers.registry import SIMULATED, load_broker, plugins_in

REPLAY = "replay.toml"
"""A desk that has this file is a copy for a replay, and never trades for real."""


class _Form(NamedTuple):
    """Says what a key's value has to be, to msgspec and to the user."""

    schema: Any
    wanted: str
    parse: Callable[[Any], object] = lambda value: value
    """Takes the value as TOML gave it, so that 10 is printed as 10 and not as 10.0."""


def _decimal(value: float) -> Decimal:
    return Decimal(str(value))


def _number(least: int, most: int = 10**12, example: str = "") -> _Form:
    wanted = f"a number from {least} to {most:,}{example}"
    return _Form(Annotated[float, Meta(ge=least, le=most)], wanted, _decimal)


def _count(least: int) -> _Form:
    return _Form(Annotated[int, Meta(ge=least, le=10**12)], f"a whole number from {least} up")


# A percent under 1 is most likely a fraction, and a stop 0.1% away would fill at once.
_PERCENT, _TRAIL = (_number(1, most, ", as in 10 for 10%") for most in (100, 99))
_FLAG = _Form(bool, "true or false")
_TEXT = _Form(Annotated[str, Meta(min_length=1)], "text in quotes")
_PATH = _Form(str, "a path inside the repo, in quotes", lambda path: clean_pattern(path) or None)
_SECTORS = _Form(
    dict[str, Annotated[str, Meta(min_length=1)]],
    'a table with lines such as "BRK.B" = "Financials"',
    lambda table: {symbol.upper(): sector.strip().title() for symbol, sector in table.items()},
)
_STEPS = _Form(
    list[tuple[Annotated[float, Meta(ge=1, le=10**12)], Annotated[float, Meta(ge=1, le=99)]]],
    "pairs of a gain and a trail, in percent from 1 up, as in [[15, 7], [20, 5]]",
    lambda pairs: tuple((_decimal(gain), _decimal(trail)) for gain, trail in pairs),
)


@dataclass(frozen=True, slots=True)
class TradingSettings:
    """Holds the table `[trading]`. Each field is one of its keys."""

    broker: Annotated[str, _TEXT] = SIMULATED
    live: Annotated[bool, _FLAG] = False
    prices: Annotated[str, _TEXT] = ""
    cash: Annotated[Decimal, _number(1)] = Decimal("100000.00")
    benchmark: Annotated[str, _TEXT] = "SPY"

    max_positions: Annotated[int, _count(0)] = 6
    max_trades_per_week: Annotated[int, _count(0)] = 3
    max_position_percent: Annotated[Decimal, _PERCENT] = Decimal(20)
    approve_above: Annotated[Decimal | None, _number(0)] = None
    require_research: Annotated[bool, _FLAG] = True
    sector_losses: Annotated[int, _count(0)] = 2
    sector_pause_days: Annotated[int, _count(1)] = 30
    sectors: Annotated[Mapping[str, str], _SECTORS] = field(default_factory=dict)

    stop_percent: Annotated[Decimal, _TRAIL] = Decimal(10)
    tighten: Annotated[tuple[tuple[Decimal, Decimal], ...], _STEPS] = (
        (Decimal(15), Decimal(7)),
        (Decimal(20), Decimal(5)),
    )
    """Pairs of a gain, and the trail from that gain on."""
    min_stop_percent: Annotated[Decimal, _TRAIL] = Decimal(3)
    cut_percent: Annotated[Decimal, _PERCENT] = Decimal(7)

    trade_log: Annotated[str, _PATH] = "memory/trade_log.md"
    research_log: Annotated[str, _PATH] = "memory/research_log.md"
    review_log: Annotated[str, _PATH] = "memory/weekly_review.md"
    positions: Annotated[str, _PATH] = "memory/positions.md"
    strategy: Annotated[str, _PATH] = "memory/strategy.md"
    review_routine: Annotated[str, _TEXT] = "weekly-review"


_FORMS = {key: hint.__metadata__[0] for key, hint in TradingSettings.__annotations__.items()}
RETIRED_KEYS = ("max_day_trades", "day_trade_equity")
"""The keys of the pattern-day-trader rule, which no longer exists. They are dropped on reading."""


def home_settings(home: HomeBranch, *, lenient: bool = False) -> TradingSettings:
    """Reads the settings on the home branch, which no edit and no run can loosen."""
    return read_settings(home.repo.snapshot(home.tip()).config, lenient=lenient)


def read_settings(config: Config, *, lenient: bool = False) -> TradingSettings:
    """Checks `[trading]`. For a sale or a halt, `lenient` puts a wrong rule back to its default."""
    if "trading" not in config.packs:
        raise UsageError(
            f"This memory is not a trading desk. Add a table [trading] to {CONFIG} and commit it, "
            "or start a desk with `mdmem init DIR --template trading`.",
            code="no-desk",
        )
    table = {
        key: value for key, value in config.packs["trading"].items() if key not in RETIRED_KEYS
    }
    values = {}
    plugins = plugins_in(table)
    for key, value in table.items():
        try:
            if key in _FORMS or key not in plugins or not isinstance(value, dict):
                values[key] = _parse(key, value)
        except UsageError:
            if not lenient or key in ("broker", "live", "prices", "cash"):
                raise
    settings = TradingSettings(**values)
    if settings.broker in plugins and not lenient:  # A halt must work without the plugin.
        load_broker(settings.broker)
    if settings.live and settings.broker == SIMULATED:
        raise _wrong("live", True, "false for the simulated broker")
    for key in ("trade_log", "positions"):  # The others are checked where they are used.
        check_kind(config, settings, key)
    return settings


def check_kind(config: Config, settings: TradingSettings, key: str) -> None:
    """Raises unless the file that `key` names has the kind that the desk needs."""
    path, kind = getattr(settings, key), "state" if key == "positions" else "log"
    if config.kind_of(path) != kind or not config.is_memory(path):
        raise UsageError(
            f'The desk needs {path} to be a {kind} file. Add "{path}" = "{kind}" under [files] in '
            f"{CONFIG}, or name your own file with `{key}` under [trading].",
            code="bad-config",
        )


def missing_file(settings: TradingSettings, key: str) -> str:
    """Says that the file which `key` names does not exist."""
    return (
        f"The desk's {getattr(settings, key)} does not exist. Create it, or name your own file "
        f"with `{key}` under [trading] in {CONFIG}."
    )


def _parse(key: str, value: object) -> Any:
    if not (form := _FORMS.get(key)):
        raise UsageError(
            f"{CONFIG} has an unknown key {key!r} under [trading]. {did_you_mean(key, _FORMS)}",
            code="bad-config",
        )
    try:
        msgspec.convert(value, form.schema)
    except msgspec.ValidationError:
        raise _wrong(key, value, form.wanted) from None
    if (parsed := form.parse(value)) is None:
        raise _wrong(key, value, form.wanted)
    return parsed


def _wrong(key: str, value: object, wanted: str) -> UsageError:
    return UsageError(
        f"{CONFIG} has {key} = {value!r} under [trading]. It has to be {wanted}.",
        code="bad-config",
    )
