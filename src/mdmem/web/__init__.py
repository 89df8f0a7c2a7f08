"""A read-only site of the memory and its runs. It has no script, and loads nothing from afar."""
