"""Each tool, the packs' too, is called, and what it does is held against its hints."""

import datetime as dt
import re

import pytest

from mdmem.config.parse import pack_names
from mdmem.memory.templates import create_from_template
from mdmem.run.packs.base import load_pack
from mdmem.tools.memory import show

from support.desks import POSITIONS, RESEARCH, STRATEGY
from support.repos import Clone

pytestmark = [pytest.mark.extras, pytest.mark.anyio]

WHY = {"reason": "A reason."}
UNSAVED = "memory/note.md"


@pytest.fixture
def anyio_backend():
    return "asyncio"


def calls(desk):
    """Gives the arguments for each of a desk's tools, in an order in which each can succeed."""
    first, second = (desk.memory.append(RESEARCH, text, due="2027-01-04") for text in "AB")
    version = re.search(r'version="(\w+)"', show(desk.root, STRATEGY))[1]
    plain = "context lessons due facts inbox trade_account trade_positions trade_stops trade_news"
    return {
        "trade_buy": {"symbol": "AAPL", "quantity": 5, **WHY},
        **{name: {} for name in plain.split()},
        "search": {"query": "strategy"},
        "show": {"target": POSITIONS},
        "append": {"file": RESEARCH, "text": "C"},
        "amend": {"id": first.id, "text": "D"},
        "done": {"id": first.id},
        "withdraw": {"id": second.id},
        "ask": {"text": "May I?"},
        "write_state": {"file": STRATEGY, "text": "# Strategy\n\nWait.", "version": version},
        "save": {},
        "trade_quote": {"symbol": "AAPL"},
        "trade_bars": {"symbol": "AAPL"},
        "trade_research": {"question": "Why?"},
        "trade_sell": {"symbol": "AAPL", **WHY},
        "trade_reconcile": {},
        "trade_review": {"grade": "B", "lessons": "Wait."},
        "trade_block": {"name": "IBM", **WHY},
        "trade_halt": WHY,
        "begin": {"routine": "watch"},
        "finish": {},
    }


async def check(clone, tool, call, requests):
    """Calls a tool, twice if it is idempotent. `requests` lists the methods sent to services."""
    hints, start, asked = tool.annotations, clone.git("rev-parse", "HEAD").strip(), len(requests())
    assert None not in (
        *(hints.read_only_hint, hints.destructive_hint),
        *(hints.idempotent_hint, hints.open_world_hint),
    )
    result = await call()
    assert not result.is_error, (tool.name, result.content)
    once, methods = clone.git("rev-parse", "HEAD").strip(), set(requests()[asked:])
    removed = re.findall(r"(?m)^\d+\t([1-9]\d*)\t", clone.git("diff", "--numstat", start, once))
    assert hints.open_world_hint or not methods, tool.name
    assert hints.destructive_hint or not (removed or "DELETE" in methods), tool.name
    if hints.read_only_hint:
        assert (once, hints.destructive_hint) == (start, False), tool.name
        assert methods <= {"GET"}, tool.name
    if hints.idempotent_hint:
        await call()
        assert clone.git("rev-parse", "HEAD").strip() == once, tool.name


async def test_no_tool_does_more_than_its_hints_say(desk, alpaca, monkeypatch, tmp_path):
    from mcp import Client

    from mdmem.mcp.server import build_server

    monkeypatch.setattr(
        "mdmem.trading.tools.research", lambda question: alpaca.requests.append(("GET",))
    )
    monkeypatch.setattr("mdmem.trading.output.format_research", str)
    alpaca.bars["AAPL"] = {dt.date(2026, 3, 9): 100}
    desk.commit({UNSAVED: "Old.\n", "routines/watch.md": "Watch.\n"})
    create_from_template(tmp_path / "wiki", load_pack("wiki").template, "wiki")
    checked = set()
    for clone, plan in ((desk, calls(desk)), (Clone(tmp_path / "wiki"), {"wiki_lint": {}})):
        async with Client(build_server(clone.root)) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            for name, arguments in plan.items():
                if name in ("save", "finish"):
                    clone.write({UNSAVED: f"Before {name}.\n"})
                await check(
                    clone,
                    tools[name],
                    lambda name=name, arguments=arguments: client.call_tool(name, arguments),
                    lambda: [each[0] for each in alpaca.requests],
                )
            checked |= {*plan}
            assert checked >= {*tools}
    assert checked >= {tool.name for name in pack_names() for tool in load_pack(name).tools()}
