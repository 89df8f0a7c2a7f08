"""Runs routines on time, and watches that they ran."""
