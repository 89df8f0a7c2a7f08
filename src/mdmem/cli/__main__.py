"""The commands, never forwarded. This is how the runner carries one out."""

from mdmem.cli import start

start()
