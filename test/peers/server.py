"""A server on the official Python SDK: `server.py`, or `server.py TRANSPORT PORT`."""

import sys
from datetime import time, timedelta
from typing import Annotated, Any

from mcp.server.fastmcp import Context, FastMCP
from pydantic import BaseModel, Field

server = FastMCP("python", port=int(sys.argv[2]) if len(sys.argv) > 2 else 0, log_level="WARNING")


class Note(BaseModel):
    name: str
    note: str | None = None


@server.tool()
def greet(name: Annotated[str, Field(pattern=r"^\w+$")], title: str | None = None) -> str:
    return f"Hello, {title or 'dear'} {name}"


@server.tool()
def schedule(at: time, length: timedelta, step: Annotated[float, Field(multiple_of=0.1)]) -> str:
    return f"{at} for {length.total_seconds()} s by {step:.1f}"


@server.tool()
async def ask(ctx: Context[Any, Any]) -> str:
    await ctx.report_progress(1, 2)
    return repr(await ctx.elicit("Who are you?", Note))


@server.resource("notes://first")
def first() -> str:
    return "the first note"


if __name__ == "__main__":
    if len(sys.argv) == 1:
        server.run()
    else:
        server.run("sse" if sys.argv[1] == "sse" else "streamable-http")
