"""Hands the tools to whoever serves them, and carries out a call."""

import inspect
import json
import logging
import threading
from collections.abc import Callable, Mapping
from functools import partial, wraps
from pathlib import Path

import msgspec

from mdmem.errors import MdmemError, UndeliveredError, UsageError, did_you_mean, printable
from mdmem.memory.access import access
from mdmem.memory.scoping import SCOPE, confined_to
from mdmem.run.locate import enclosing_run, using_tool
from mdmem.run.packs.base import Tool, packs_of
from mdmem.run.relay.client import RelayedCommand, forward
from mdmem.tools import memory

_FOR_A_CHECKOUT = ("save", "begin", "finish")  # They take whoever's edits lie in the working copy.


def tools_for(folder: Path) -> list[Tool]:
    """Lists the memory's tools and its packs', less those that the agent's run may not use."""
    with access(folder, in_scope=True) as opened:
        config = opened.latest().config_or_default()
        packs = [] if opened.scope else packs_of(config)  # A pack works on the whole memory.
        tools = [*memory.TOOLS, *(tool for pack in packs for tool in pack.tools())]
        if opened.in_workspace and opened.run:
            may_act = opened.run.state.phase == "act"
            allowed = (tool for tool in tools if tool.name not in opened.run.state.deny)
            return [tool for tool in allowed if may_act or tool.effect != "acts"]
    from mdmem.tools import routines

    return [*tools, *routines.TOOLS]


def as_functions(folder: Path) -> list[Callable[..., str]]:
    """Gives the tools as functions that answer a refusal with its text, so the model can go on."""

    def as_function(tool: Tool) -> Callable[..., str]:
        bound = bind_tool(tool, folder, MdmemError)
        _, *parameters = (signature := inspect.signature(tool.function)).parameters.values()
        signature = signature.replace(parameters=parameters)

        def call(*values: object, **named: object) -> str:
            try:
                given = dict(zip(signature.parameters, values, strict=False)) | named
                given = {name: value for name, value in given.items() if value is not None}
                return bound(**_checked(tool, given, strict=False))
            except MdmemError as error:
                return f"Error: {error}"

        call.__name__ = call.__qualname__ = tool.name
        call.__doc__, call.__annotations__ = bound.__doc__, bound.__annotations__
        call.__dict__["__signature__"] = signature
        return call

    return [as_function(each) for each in tools_for(folder) if each.name not in _FOR_A_CHECKOUT]


def bind_tool(tool: Tool, folder: Path, refusal: type[Exception]) -> Callable[..., str]:
    """Makes a tool a function of the model's arguments alone, which raises `refusal` to refuse."""

    @wraps(tool.function)
    def call(folder: Path, **arguments: object) -> str:
        return _call_or_forward(tool, folder, arguments)

    return bind_function(call, folder, refusal)


def bind_function(
    function: Callable[..., str], folder: Path, refusal: type[Exception]
) -> Callable[..., str]:
    """Binds a function as `bind_tool` does a tool, but never passes its calls to the runner."""
    scope = SCOPE.get()

    def call(**arguments: object) -> str:
        try:
            with confined_to(scope):
                return printable(function(folder, **arguments))
        except MdmemError as error:
            raise refusal(printable(str(error))) from None

    signature = inspect.signature(function)
    _, *parameters = signature.parameters.values()
    by_name = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    call.__name__, call.__doc__ = function.__name__, inspect.getdoc(function)
    call.__annotations__ = {each.name: each.annotation for each in parameters} | {"return": str}
    call.__dict__["__signature__"] = signature.replace(parameters=by_name)
    return call


def call_by_name(folder: Path, name: str, arguments: object) -> str:
    """Carries out a call that was forwarded to the runner."""
    tools = {tool.name: tool for tool in tools_for(folder)}
    if name not in tools:
        raise UsageError(
            f"There is no tool {name!r} now. {did_you_mean(name, tools)}", code="unknown-tool"
        )
    with using_tool(name):
        checked = _checked(tools[name], arguments)
        return answer_with_warnings(partial(tools[name].function, folder, **checked))


def _checked(tool: Tool, arguments: object, *, strict: bool = True) -> dict[str, object]:
    """Checks a model's arguments by the tool's types. Unless `strict`, "3" passes for 3."""
    name = tool.name
    _, *parameters = inspect.signature(tool.function, eval_str=True).parameters.values()
    fields = [
        (
            each.name,
            each.annotation,
            msgspec.NODEFAULT if each.default is each.empty else each.default,
        )
        for each in parameters
    ]
    shape = msgspec.defstruct(name, fields, kw_only=True, forbid_unknown_fields=True)
    try:
        return msgspec.structs.asdict(msgspec.convert(arguments, shape, strict=strict))
    except (msgspec.ValidationError, UnicodeError) as error:
        names = ", ".join(each.name for each in parameters) or "no arguments"
        raise UsageError(f"The tool {name} takes {names}. {error}.", code="bad-arguments") from None


def _call_or_forward(tool: Tool, folder: Path, arguments: Mapping[str, object]) -> str:
    """Calls a tool here or, from a run's workspace, has the runner call it."""
    if (run := enclosing_run(folder)) and run.commands:  # With none, the agent is the runner.
        request = RelayedCommand(str(folder), ["tool", tool.name], json.dumps(arguments))
        if answer := forward(run.workspace, request):
            text = (answer.stderr if answer.code else answer.stdout).encode("latin-1")
            if answer.code:
                raise MdmemError(text.decode("utf-8", "replace").removeprefix("Error: ").strip())
            return text.decode("utf-8", "replace").strip()
    with using_tool(tool.name):
        return answer_with_warnings(partial(tool.function, folder, **arguments))


def answer_with_warnings(call: Callable[[], str]) -> str:
    """Gives a call's answer and then its warnings, such as that a secret was redacted."""
    warnings, logger = _Warnings(), logging.getLogger("mdmem")
    logger.addHandler(warnings)
    try:
        answer = call()
    except UndeliveredError as error:  # No refusal: a second call would write it twice.
        answer = f"{error} Do not repeat the call."
    finally:
        logger.removeHandler(warnings)
    return "\n".join([answer.rstrip(), *warnings.notes])


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._thread = threading.get_ident()
        self.notes: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.notes.append(f"Note: {record.getMessage()}")
