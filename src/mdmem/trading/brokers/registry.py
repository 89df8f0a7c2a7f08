"""Finds a broker by its name. Each save of a desk loads this module, so it imports little."""

import re
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from mdmem.config.model import Config
from mdmem.errors import UsageError
from mdmem.plugins import Plugins

if TYPE_CHECKING:
    from mdmem.trading.brokers.base import Broker

SIMULATED = "simulated"
BROKERS = Plugins(
    "broker",
    "mdmem.brokers",
    {
        SIMULATED: "mdmem.trading.simulator.broker:SimulatedBroker",
        "alpaca": "mdmem.trading.brokers.alpaca:Alpaca",
    },
)


@cache
def load_broker(name: str) -> "type[Broker]":
    """Imports the class of a built-in broker, or of one in another package."""
    from mdmem.trading.brokers.base import Broker

    found = BROKERS.load(name)
    if not (isinstance(found, type) and issubclass(found, Broker)):
        problem = "is not a subclass of mdmem.broker.Broker"
    elif found.__abstractmethods__:
        problem = f"lacks the methods {', '.join(sorted(found.__abstractmethods__))}"
    elif isinstance(found.variables, str):
        problem = "has one text as its `variables`, and not a tuple of names"
    else:
        return found
    raise UsageError(
        f"The broker {name!r} {problem}. Upgrade the package that provides it.",
        code="broken-plugin",
    )


_installed = cache(BROKERS.names)


def plugins_in(table: Mapping[str, object]) -> list[str]:
    """Lists the brokers of other packages that `[trading]` chooses, or has a table for."""
    tables = [key for key, value in table.items() if isinstance(value, dict) and key != "sectors"]
    chosen = str(table.get("broker", SIMULATED))
    others = [name for name in tables if name != chosen and name in _installed()]
    return [name for name in (chosen, *others) if name not in BROKERS.built_in]


def plugin_keys(config: Config) -> list[str]:
    """Lists the variables that hold the keys of the brokers from other packages."""
    plugins = plugins_in(config.packs.get("trading", {}))
    return [variable for name in plugins for variable in load_broker(name).variables]


def is_broker_key(variable: str, config: Config) -> bool:
    is_alpacas = re.fullmatch(r"(?:ALPACA|APCA)_\w*(?:KEY|SECRET|TOKEN)\w*", variable)
    return bool(is_alpacas) or variable in plugin_keys(config)
