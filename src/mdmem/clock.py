"""The time of day, which `MDMEM_NOW` sets for replays and tests."""

import os
from datetime import UTC, datetime, tzinfo

from mdmem.errors import UsageError


def is_set() -> bool:
    return bool(os.environ.get("MDMEM_NOW", "").strip())


def now(zone: tzinfo = UTC) -> datetime:
    """The current instant in `zone`. A set clock with no offset is read as UTC."""
    setting = os.environ.get("MDMEM_NOW", "").strip()
    if not setting:
        return datetime.now(zone)
    try:
        instant = datetime.fromisoformat(setting)
        return instant.replace(tzinfo=instant.tzinfo or UTC).astimezone(zone)
    except (ValueError, OverflowError):
        raise UsageError(
            f"MDMEM_NOW is {setting!r}, which is not an ISO instant. "
            "Write it like 2026-01-05T09:30:00-05:00, or unset it."
        ) from None
