"""Git, the write path, locks and history. The only code that calls git."""
