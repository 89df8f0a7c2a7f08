"""Applies LangGraph's filters to values, and its conditions to namespaces."""

import operator
from collections.abc import Callable
from typing import Any

from langgraph.store.base import MatchCondition

from mdmem.errors import UsageError

_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


def passes(value: Any, wanted: Any) -> bool:
    """Tells whether a value has what a filter asks for. A dict may have further keys."""
    if isinstance(wanted, dict) and any(name.startswith("$") for name in wanted):
        return all(_compares(value, name, other) for name, other in wanted.items())
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(passes(value.get(k), v) for k, v in wanted.items())
    if isinstance(wanted, list | tuple):
        is_as_long = isinstance(value, list) and len(value) == len(wanted)
        return is_as_long and all(map(passes, value, wanted))
    return bool(value == wanted)


def _compares(value: Any, name: str, other: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(value == other) == (name == "$eq")
    if name not in _ORDERS:
        raise UsageError(f"A filter can't use {name}. It takes $eq, $ne, {', '.join(_ORDERS)}.")
    try:
        return _ORDERS[name](float(value), float(other))
    except (TypeError, ValueError):  # Texts, such as ISO dates, have an order of their own.
        return isinstance(value, str) and isinstance(other, str) and _ORDERS[name](value, other)


def meets(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    """Tells whether a namespace starts or ends as a condition says. `*` stands for any label."""
    count = len(condition.path)
    labels = (
        namespace[:count] if condition.match_type == "prefix" else namespace[::-1][:count][::-1]
    )
    pairs = zip(condition.path, labels, strict=False)
    return len(labels) == count and all(wanted in ("*", label) for wanted, label in pairs)
