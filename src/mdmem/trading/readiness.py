"""Gets the desk ready for a run, and tells `doctor` and `status` how it stands."""

from collections.abc import Iterator
from typing import cast

from mdmem import clock
from mdmem.config.model import CONFIG
from mdmem.errors import MdmemError, UndeliveredError, UsageError, listed
from mdmem.memory.access import Access
from mdmem.paths import matches
from mdmem.routines.nyse import NEW_YORK
from mdmem.routines.routine import Routine
from mdmem.run.packs.base import Briefing, PackFinding, Verdict
from mdmem.slots.timetable import read_timetable
from mdmem.store.branch.home import HomeBranch
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.policy import WritePolicy
from mdmem.trading.adopting.gaps import gaps
from mdmem.trading.brokers.base import account_name
from mdmem.trading.brokers.registry import is_broker_key
from mdmem.trading.desk import Desk, Reconciliation
from mdmem.trading.desk_memory import DeskMemory
from mdmem.trading.open import desk_for
from mdmem.trading.orders.approval import waiting_buys
from mdmem.trading.orders.halts import halt_reasons
from mdmem.trading.records.journal import read_events
from mdmem.trading.records.own_positions import require_own_positions
from mdmem.trading.records.portfolio import Portfolio
from mdmem.trading.review import review_period
from mdmem.trading.rules import wording
from mdmem.trading.settings import (
    RETIRED_KEYS,
    TradingSettings,
    check_kind,
    home_settings,
    missing_file,
)
from mdmem.trading.simulator.broker import SimulatedBroker

_LIMITS = "the limits that the desk enforces"
_SIMULATED = "\n- The broker is simulated: all day, a price is that of the open. It has no news."
_ORDERS_SHOWN = 25
_ROOM = "the room that they leave now"


def prepare_run(home: HomeBranch, policy: WritePolicy, routine: Routine) -> Briefing:
    """Reconciles, unless the routine can neither read nor write the trades or the positions."""
    settings = home_settings(home)
    warnings = _unguarded(home.repo.snapshot(home.tip()), routine)
    home.reporter.warn(*warnings)
    if not _is_trading(routine, settings):
        return Briefing(notes=warnings)
    with desk_for(DeskMemory(Access.without_run(home, policy)), settings) as desk:
        require_own_positions(desk.memory, settings)
        if why := _why_no_prices(desk):
            raise UsageError(why)
        try:
            done = desk.reconcile()
        except UndeliveredError as error:  # The run's own save reports that.
            done = cast(Reconciliation, error.result)
        facts = {_LIMITS: wording.limits_text(settings), _ROOM: room_now(desk)}
        found = "\n".join(done.lines) or "Nothing."
        facts["what differed from the broker just now, and is already logged"] = found
        if routine.name == settings.review_routine:
            facts |= _week(desk)
        if problem := desk.broker.not_ready():
            home.reporter.warn(problem)
    notes = [*(f"Reconciled: {line}" for line in done.lines), *warnings]
    return Briefing(facts, notes, done.is_news)


def _unguarded(memory: Snapshot, routine: Routine) -> list[str]:
    """Says where the guardrails don't hold. The run goes on, to look after the stops."""
    keys = [name for name in routine.pass_env if is_broker_key(name, memory.config)]
    given = [f"Its agent is given {listed(keys)}, so no guardrail holds it."] if keys else []
    return [*given, *gaps(memory)]


def preview_run(home: HomeBranch, routine: Routine) -> dict[str, str]:
    """Gives a run's facts without a reconcile. It does without a broker that can't be asked."""
    settings, memory = home_settings(home), DeskMemory(Access.without_run(home))
    if not _is_trading(routine, settings):
        return {}
    facts = {_LIMITS: wording.limits_text(settings)}
    try:
        with desk_for(memory, settings) as desk:
            if why := _why_no_prices(desk):
                home.reporter.warn(f"A run would start no agent. {why}")
            facts[_ROOM] = room_now(desk)
            if routine.name == settings.review_routine:
                facts |= _week(desk)
    except MdmemError as error:
        home.reporter.warn(f"A run would also be told its free cash and places. {error}")
        bars = [each.message for each in findings(home) if each.code != "desk-problem"]
        facts[_ROOM] = "\n".join(bars) or "Nothing is blocked."
    return facts


def _week(desk: Desk) -> dict[str, str]:
    review = review_period(desk)
    lines = [f"- {each}" for each in review.orders[-_ORDERS_SHOWN:]]
    earlier = (
        [f"({more} earlier ones are in the trade log.)"]
        if (more := len(review.orders) - len(lines))
        else []
    )
    orders = "\n".join([*earlier, *lines]) or "None."
    return {"this week's figures": review.text, "this week's orders and refusals": orders}


def room_now(desk: Desk) -> str:
    room = desk.room()
    held = waiting_buys(desk.memory, room.portfolio)
    text = wording.room_text(room, desk.settings, halt_reasons(desk.memory), held)
    return text + _SIMULATED * isinstance(desk.broker, SimulatedBroker)


def findings(home: HomeBranch) -> Iterator[PackFinding]:
    """Reports a halt, each problem that the last reconcile left, and the blocks."""
    if "trading" not in home.repo.snapshot(home.tip()).config.packs:
        return
    settings, memory = home_settings(home, lenient=True), DeskMemory(Access.without_run(home))
    account = account_name(settings.broker, settings.live)
    portfolio = Portfolio(account, read_events(memory, memory.latest()))
    for reason in halt_reasons(memory)[:1]:
        message = f"{wording.halt_sentence(reason)} `mdmem trade resume` ends it."
        yield PackFinding("halted", message, "halt")
    for alert in portfolio.alerts.values():
        message = f"{alert.symbol}, since {alert.time:%Y-%m-%d}: {alert.reason}"
        yield PackFinding("desk-problem", message, alert.id)
    for sentence in wording.block_sentences(
        portfolio.blocks_on(clock.now(NEW_YORK).date()), settings
    ):
        yield PackFinding("blocked", sentence, needs_owner=False)


def check_desk(home: HomeBranch) -> Iterator[Verdict]:
    """Checks the desk's files, that its agents can't get round it, and its broker."""
    settings, memory = home_settings(home), DeskMemory(Access.without_run(home))
    latest = memory.latest()
    yield from (("problem", each) for each in _file_problems(latest, settings))
    yield from (("problem", each) for each in _key_problems(latest))
    if retired := [key for key in RETIRED_KEYS if key in latest.config.packs["trading"]]:
        gone = "the pattern-day-trader rule no longer exists"
        yield "warning", f"{listed(retired)} under [trading] can be deleted: {gone}."
    try:
        require_own_positions(memory, settings)
        with desk_for(memory, settings) as desk:
            if why := _why_no_prices(desk):
                yield "problem", why
            elif why := desk.broker.not_ready():
                yield "warning", why
            else:
                equity = desk.broker.account().equity
                yield "ok", f"The broker {desk.broker.name} answers, with ${equity:,} of equity."
    except MdmemError as error:
        yield "problem", str(error)


def _file_problems(memory: Snapshot, settings: TradingSettings) -> Iterator[str]:
    for key in ("trade_log", "positions", "research_log", "review_log", "strategy"):
        if not memory.node(getattr(settings, key)):
            yield missing_file(settings, key)
        elif key != "strategy":
            try:
                check_kind(memory.config, settings, key)
            except UsageError as error:
                yield str(error)


def _key_problems(memory: Snapshot) -> Iterator[str]:
    config = memory.config
    for routine in read_timetable(memory).routines:
        keys = [name for name in routine.pass_env if is_broker_key(name, config)]
        if keys:
            place = CONFIG if set(keys) <= set(config.routines.pass_env) else routine.path
            yield (
                f"`pass_env` in {place} gives an agent {listed(keys)}, with which it can "
                "trade past "
                "every guardrail. Take that out, and have it use `mdmem trade`."
            )


def _why_no_prices(desk: Desk) -> str | None:
    return desk.broker.why_no_prices() if isinstance(desk.broker, SimulatedBroker) else None


def _is_trading(routine: Routine, settings: TradingSettings) -> bool:
    return any(
        patterns is None or matches(file, patterns)
        for patterns in (routine.reads, routine.writable)
        for file in (settings.trade_log, settings.positions)
    )
