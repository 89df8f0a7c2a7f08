"""`Memory`, the library's entry point."""
