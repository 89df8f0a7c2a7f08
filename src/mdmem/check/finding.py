"""What `check` reports."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    path: str
    line: int
    message: str
    remedy: str
    fixable: bool = False


FIX = "`mdmem check --fix`"
