"""Tells, without the index, which files hold lessons."""

from mdmem.config.model import Config
from mdmem.document.markdown.lessons import is_named_for_lessons, speaks_of_lessons
from mdmem.paths import matches


def is_lessons_file(config: Config, log: str) -> bool:
    """Tells whether every entry of a file is a lesson."""
    return is_named_for_lessons(log) if config.lessons is None else matches(log, config.lessons)


def may_have_lessons(config: Config, log: str, text: str) -> bool:
    return is_lessons_file(config, log) or (config.lessons is None and speaks_of_lessons(text))
