"""Builds the MCP server, which offers the tools, and each routine as a prompt."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from mdmem.errors import MdmemError
from mdmem.memory.access import access
from mdmem.memory.scoping import SCOPE, confined_to
from mdmem.routines.parse import load_routine, routine_paths
from mdmem.run.prompt import fill
from mdmem.tools.serving import bind_tool, tools_for


def build_server(folder: Path) -> MCPServer:
    instructions = (Path(__file__).parent / "instructions.md").read_text("utf-8")
    server = MCPServer(
        "mdmem", instructions=instructions, version=version("mdmem"), log_level="WARNING"
    )
    for tool in tools_for(folder):
        hints = ToolAnnotations(
            read_only_hint=tool.effect == "reads",
            destructive_hint=tool.destroys,
            idempotent_hint=tool.is_idempotent or tool.effect == "reads",
            open_world_hint=tool.reaches_out,
        )
        server.add_tool(
            bind_tool(tool, folder, ToolError), annotations=hints, structured_output=False
        )
    for name, description in _routines(folder).items():
        server.prompt(name, description=description)(_prompt(folder, name))
    return server


def _routines(folder: Path) -> dict[str, str]:
    """Gives each routine's description. One that is broken says so, and stops no other."""
    found = {}
    with access(folder, in_scope=True) as opened:
        memory = opened.latest()
        for name in [] if opened.in_workspace else routine_paths(memory):
            try:
                routine = load_routine(memory, name)
                found[name] = routine.description or routine.prompt.partition("\n")[0][:200]
            except MdmemError as error:
                found[name] = str(error)
    return found


def _prompt(folder: Path, name: str) -> Callable[[], str]:
    scope = SCOPE.get()

    def prompt() -> str:
        """Offers the routine without beginning it, since clients fetch a prompt just to show it."""
        try:
            with confined_to(scope), access(folder, in_scope=True) as opened:
                routine = load_routine(opened.latest(), name)
        except MdmemError as error:
            return f"Tell me that this routine can't be run, and why: {error}"
        return fill("offer.md", routine=routine.name, prompt=routine.prompt)

    return prompt
