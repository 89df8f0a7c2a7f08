"""Markdown as entries: parsing, dates, composing and merging. Pure: no I/O."""
