"""Plugs trading into the core. Each run loads this module, so it imports little."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from mdmem.paths import clean_pattern
from mdmem.run.packs.base import Briefing, Effect, Pack, PackFinding, Takeover, Tool, Verdict
from mdmem.trading.brokers.registry import SIMULATED, is_broker_key, load_broker, plugin_keys

if TYPE_CHECKING:
    import datetime as dt
    from collections.abc import Collection, Mapping, Sequence

    from mdmem.config.model import Config
    from mdmem.routines.routine import Routine
    from mdmem.run.packs.page_parts import PackPage
    from mdmem.store.branch.home import HomeBranch
    from mdmem.store.files.base import FileSet
    from mdmem.store.git.snapshot import Snapshot
    from mdmem.store.write.policy import WritePolicy


class _TradingPack(Pack):
    description = "a trading desk"
    template = Path(__file__).parent / "template"
    first_steps = (
        "run pre-market --dry-run",
        "trade replay --from 2012-06-04 --to 2012-06-05 --harness claude",
    )
    command, title = "trade", "Desk"
    start_commands = ("demo",)
    remedy = "`mdmem adopt --trading --broker NAME` writes all that [trading] needs."

    def tools(self) -> Sequence[Tool]:
        from mdmem.trading.tools import TOOLS

        return TOOLS

    def check(self, config: Config) -> None:
        from mdmem.trading.settings import read_settings

        read_settings(config)

    def gaps(self, files: FileSet) -> list[str]:
        from mdmem.trading.adopting.gaps import gaps

        return list(gaps(files))

    def take_over(
        self, files: FileSet, options: Mapping[str, str], passed: Collection[str]
    ) -> Takeover:
        from mdmem.trading.adopting.takeover import take_over

        return take_over(files, options["broker"], passed)

    def variables(self, config: Config) -> list[str]:
        table = config.packs["trading"]
        keys = load_broker(str(table.get("broker", SIMULATED))).variables
        return [*keys, *self.plain_variables(config), "PERPLEXITY_API_KEY"]

    def optional_variables(self, config: Config) -> list[str]:
        broker = load_broker(str(config.packs["trading"].get("broker", SIMULATED)))
        return [*broker.optional_variables, "MDMEM_PERPLEXITY_URL"]

    def plain_variables(self, config: Config) -> list[str]:
        return ["MDMEM_LIVE_TRADING"] if config.packs["trading"].get("live") else []

    def redacted_variables(self, config: Config) -> list[str]:
        """Lists the plugins' keys. Built-in brokers' keys are known as secrets by their names."""
        return plugin_keys(config)

    def is_secret_variable(self, variable: str, config: Config) -> bool:
        if variable == "PERPLEXITY_API_KEY":
            return "trading" in config.packs
        return variable == "MDMEM_LIVE_TRADING" or is_broker_key(variable, config)

    def doctor(self, home: HomeBranch) -> list[Verdict]:
        from mdmem.trading.readiness import check_desk

        return list(check_desk(home))

    def read_only(self, config: Config, routine: Routine) -> dict[str, str]:
        from mdmem.trading.settings import read_settings

        settings = read_settings(config)
        found = {}
        if prices := clean_pattern(settings.prices):
            found[prices] = "the simulated broker's prices are the owner's"
        if routine.name != (review := settings.review_routine):
            found[settings.strategy] = f"only the routine {review} changes the strategy"
        return found

    def prepare(self, home: HomeBranch, policy: WritePolicy, routine: Routine) -> Briefing:
        from mdmem.trading.readiness import prepare_run

        return prepare_run(home, policy, routine)

    def preview(self, home: HomeBranch, routine: Routine) -> dict[str, str]:
        from mdmem.trading.readiness import preview_run

        return preview_run(home, routine)

    def findings(self, home: HomeBranch) -> list[PackFinding]:
        from mdmem.trading.readiness import findings

        return list(findings(home))

    def consequences(self, home: HomeBranch, config: Config) -> list[str]:
        from mdmem.trading.consequences import consequences

        return consequences(home, config)

    def approve(self, home: HomeBranch, item_id: str) -> str | None:
        from mdmem.memory.access import Access
        from mdmem.trading.desk_memory import DeskMemory
        from mdmem.trading.open import desk_for
        from mdmem.trading.output import format_order
        from mdmem.trading.settings import home_settings

        with desk_for(DeskMemory(Access.without_run(home)), home_settings(home)) as desk:
            return format_order(order) if (order := desk.approve(item_id)) else None

    def effects(self, memory: Snapshot, run_id: str) -> list[Effect]:
        from mdmem.trading.records.journal import events_of_run
        from mdmem.trading.records.run_record import effects_of

        return list(effects_of(events_of_run(memory, run_id)))

    def counts(self, home: HomeBranch, first: dt.date, last: dt.date) -> Mapping[str, int]:
        from mdmem.trading.web_page import count_orders

        return count_orders(home, first, last)

    def web_page(self, home: HomeBranch, memory: Snapshot) -> PackPage:
        from mdmem.trading.web_page import web_page

        return web_page(home, memory)


PACK = _TradingPack()
