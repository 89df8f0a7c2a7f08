"""Routines, the runner, the ledger and notifications."""
