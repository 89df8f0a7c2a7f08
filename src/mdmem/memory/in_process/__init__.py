"""Holds what only a Python program needs: batches, its own code as an agent, and `async`."""
