"""The trading pack: a desk's template, its tools, and its brokers."""
