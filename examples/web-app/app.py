"""A web app that remembers each user. Start it with `uvicorn app:app`.

It takes the user's id from the address. A real app takes it from its sign-in.
"""

import os
import textwrap
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from mdmem import AsyncMemory, UsageError

FOLDER = os.environ.get("MEMORY", "users-memory")


@asynccontextmanager
async def lifespan(app: Starlette) -> AsyncIterator[None]:
    await AsyncMemory.create(FOLDER, files={"memory/users/*/chat.md": "log"}, exist_ok=True)
    yield


async def memory_of(request: Request) -> AsyncMemory:
    return await AsyncMemory.open(FOLDER, scope=("memory/users", request.path_params["user"]))


async def chat(request: Request) -> JSONResponse:
    """Saves a message, and answers with the earlier ones that a model should be given with it."""
    memory, message = await memory_of(request), (await request.body()).decode(errors="replace")
    recalled = await memory.search(message, plain=True, limit=3)
    # In a quotation, a line such as "Until: 2020-01-01" is the user's text, and not a field.
    await memory.append("chat.md", textwrap.indent(message, "> "))
    return JSONResponse({"recalled": [each.body for each in recalled]})


async def forget(request: Request) -> JSONResponse:
    forgotten = await (await memory_of(request)).forget(".")
    return JSONResponse({"forgotten": len(forgotten.entries)})


async def refuse(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"error": str(error)}, status_code=400)


app = Starlette(
    routes=[
        Route("/users/{user:path}", chat, methods=["POST"]),
        Route("/users/{user:path}", forget, methods=["DELETE"]),
    ],
    exception_handlers={UsageError: refuse},
    lifespan=lifespan,
)
