"""Works out every change that puts a desk under the guardrails. It asks no broker anything."""

from collections.abc import Collection, Mapping
from pathlib import Path

from mdmem.config.model import CONFIG, Config
from mdmem.config.parse import parse_config
from mdmem.errors import UsageError, listed
from mdmem.paths import clean_pattern
from mdmem.recall.text.tokens import count_tokens
from mdmem.routines.parse import routine_paths
from mdmem.run.budget import over_budget
from mdmem.run.packs.base import Takeover
from mdmem.store.files.base import FileSet, WithChanges, WithConfig, as_text
from mdmem.trading.adopting.instructions import instructed
from mdmem.trading.adopting.keys import routines_without_keys
from mdmem.trading.adopting.mapping import FILE_KEYS, DeskFile, map_files, review_routines
from mdmem.trading.adopting.positions import OpenPositions, in_table, open_positions
from mdmem.trading.adopting.report import LIMITS, AdoptedDesk, desk_in_words
from mdmem.trading.adopting.table import with_settings
from mdmem.trading.brokers.base import account_name
from mdmem.trading.brokers.registry import SIMULATED, is_broker_key, load_broker
from mdmem.trading.records.journal import JOURNAL
from mdmem.trading.settings import TradingSettings, read_settings

_DEFAULTS = TradingSettings()


def take_over(files: FileSet, broker: str, passed: Collection[str]) -> Takeover:
    """Plans the changes to `files`. `passed` are the variables that the same command grants."""
    load_broker(broker)
    table = files.config.packs.get("trading", {})
    is_running = _is_running(files, broker)
    named = {key: getattr(_DEFAULTS, key) for key in FILE_KEYS if is_running}
    named = {key: path for key, path in named.items() if files.read(path) is not None}
    named |= {key: path for key in FILE_KEYS if (path := clean_pattern(str(table.get(key, ""))))}
    mapped, notes = map_files(files, named), list[str]()

    kinds = _kinds(files.config, mapped, notes)
    values = {"broker": broker, **_missing_settings(files, mapped, notes)}
    data = with_settings(files.read(CONFIG) or b"", {"files": kinds, "trading": values})
    config = parse_config(data)
    settings = read_settings(config)
    _refuse_keys(passed, config)
    if table.get("broker", broker) != broker:
        notes.append(f"The broker was {table['broker']}. The desk no longer looks at that account.")

    withheld = [name for name in config.routines.pass_env if is_broker_key(name, config)]
    routines, rules = routines_without_keys(files, config), instructed(files, settings)
    changes = {CONFIG: with_settings(data, {}, withheld), **routines, **rules}
    changes |= {each.path: _first_text(each.key) for each in mapped if each.is_new}
    positions = _positions(WithConfig(files, config), settings, is_running)
    changes[settings.positions] = positions.data
    changes[CONFIG] = _with_room(files, changes, notes)

    desk = AdoptedDesk(
        broker,
        mapped,
        settings.review_routine,
        positions.holdings,
        positions.source,
        keys_taken_from=[*([CONFIG] if withheld else []), *routines],
        instructed=list(rules),
        notes=[*notes, *positions.notes],
    )
    return Takeover(
        {path: data for path, data in changes.items() if data != files.read(path)},
        f"Put the desk under the guardrails, at {broker}",
        desk,
        desk_in_words(desk, settings, WithConfig(files, config), is_running),
    )


def _is_running(files: FileSet, broker: str) -> bool:
    """Tells whether the desk has looked at this broker, so that its files are its own by now."""
    table = files.config.packs.get("trading", {})
    if table.get("broker", SIMULATED) != broker:
        return False
    line = f"- account: {account_name(broker, table.get('live') is True)}"
    entries = files.entries(JOURNAL) if files.read(JOURNAL) else []
    return any(line in each.text.splitlines() for each in entries)


def _kinds(config: Config, mapped: list[DeskFile], notes: list[str]) -> dict[str, str]:
    """Gives the kinds that the desk's files need and don't have."""
    kinds = {}
    for each in mapped:
        kind, now = "log" if each.key.endswith("_log") else "state", config.kind_of(each.path)
        if now != kind and (each.is_new or each.key != "strategy"):
            kinds[each.path] = kind
            if not each.is_new:
                notes.append(f"{each.path} is now of the kind {kind}, as the desk needs.")
    return kinds


def _missing_settings(
    files: FileSet, mapped: list[DeskFile], notes: list[str]
) -> dict[str, object]:
    """Gives the keys that the table lacks. A new table also shows the limits, to be edited."""
    table = files.config.packs.get("trading", {})
    values: dict[str, object] = {each.key: each.path for each in mapped}
    if "review_routine" not in table:
        if found := review_routines(files):
            values["review_routine"] = found[0]
        if found[1:]:
            notes.append(
                f"The weekly review could also be {listed(found[1:])}. If so, change "
                "`review_routine`."
            )
    name = values.get("review_routine") or table.get("review_routine", _DEFAULTS.review_routine)
    if name not in routine_paths(files):
        notes.append(
            "No routine is known as the weekly review, so none may change the strategy. Name one "
            "with `review_routine`."
        )
    if not table:
        values |= {key: int(getattr(_DEFAULTS, key)) for key in LIMITS}
    return {key: value for key, value in values.items() if key not in table}


def _refuse_keys(passed: Collection[str], config: Config) -> None:
    if keys := [name for name in passed if is_broker_key(name, config)]:
        raise UsageError(
            f"--trading takes the broker's keys from the agent, so it can't go with --pass-env "
            f"{keys[0]}. Leave that out: `mdmem trade` has the keys.",
            code="bad-arguments",
        )


def _first_text(key: str) -> bytes:
    if key == "strategy":  # The template's is not this owner's.
        return (Path(__file__).parent / "strategy.md").read_bytes()
    return Path(__file__).parent.parent.joinpath("template", getattr(_DEFAULTS, key)).read_bytes()


def _positions(files: FileSet, settings: TradingSettings, is_running: bool) -> OpenPositions:
    path = settings.positions
    if is_running and (data := files.read(path)):
        return OpenPositions(in_table(as_text(path, data).text), path, [], data)
    found = open_positions(files, settings)
    if found.holdings and settings.broker == SIMULATED:
        raise UsageError(
            f"Nothing was changed. This desk holds {listed([e.symbol for e in found.holdings])}, "
            f"by {found.source}. The simulated broker does not, and would erase them. Name the "
            "broker that holds them, as in `--broker alpaca`.",
            code="foreign-positions",
        )
    return found


def _with_room(files: FileSet, changes: Mapping[str, bytes], notes: list[str]) -> bytes:
    """Gives the config, with a higher budget if what is added would leave a run too little."""
    config = parse_config(changes[CONFIG])
    changed = [path for path, data in changes.items() if data != files.read(path)]
    uncut = [path for path in changed if path != CONFIG and config.kind_of(path) != "log"]
    if not over_budget(files, WithConfig(WithChanges(files, changes), config), uncut, False):
        return changes[CONFIG]
    added = sum(count_tokens(as_text(path, changes[path]).text) for path in uncut)
    budget = config.budget + (added // 1000 + 1) * 1000
    notes.append(f"The budget is now {budget:,} tokens, to fit the new rules and the positions.")
    return with_settings(changes[CONFIG], {"": {"budget": budget}})
