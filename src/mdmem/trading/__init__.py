"""The trading pack: a desk's template, its tools, and a simulated broker."""

from pathlib import Path

TEMPLATE = Path(__file__).parent / "template"
