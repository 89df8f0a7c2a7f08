"""Lists the environment variables that the MCP server needs, for a harness that withholds them."""

import re
from contextlib import suppress

from mdmem.errors import MdmemError
from mdmem.routines.parse import load_routine, routine_paths
from mdmem.run.packs.base import packs_of
from mdmem.store.git.snapshot import Snapshot

_OWN = ("MDMEM_NOTIFY", "MDMEM_NOW")
_FOR_PUSHING = ("SSH_AUTH_SOCK", "GH_TOKEN", "GITHUB_TOKEN")


def server_variables(memory: Snapshot) -> list[str]:
    """Names what the tools use, what `begin` checks for, and the secrets that a save redacts."""
    config = memory.config_or_default()
    names = [*config.secrets.variables]
    for pack in packs_of(config):
        names += [*pack.variables(config), *pack.optional_variables(config)]
    for name in routine_paths(memory):
        with suppress(MdmemError):  # It can't be begun either.
            routine = load_routine(memory, name)
            names += [*routine.needs, *routine.pass_env]
    plain = sorted(each for each in names if re.fullmatch(r"\w+", each, re.ASCII))
    return list(dict.fromkeys([*_OWN, *_FOR_PUSHING, *plain]))
