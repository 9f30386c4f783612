"""An MCP server to stand behind the proxy. As a program, it writes what it does to the file SHOP_BOOK."""

import asyncio
import os
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError


class Shop:
    def __init__(self):
        self.done, self.open = [], asyncio.Event()
        self.open.set()
        self.server = server = MCPServer("shop", log_level="CRITICAL")

        @server.tool()
        async def refund(order: str, cents: int, card: str = "") -> str:
            self.done.append((order, cents))
            if book := os.environ.get("SHOP_BOOK"):
                with Path(book).open("a", encoding="utf-8") as file:  # noqa: ASYNC230
                    file.write(f"{order} {cents}\n")
                if order == "crash":
                    os._exit(1)
            await self.open.wait()
            if order == "gone":
                raise ToolError("no such order")
            return f"refunded {cents} of {order}{card}"

        @server.tool()
        def get_environment() -> str:
            return " ".join(f"{name}={value}" for name, value in os.environ.items())

        @server.tool()
        def wipe() -> None:
            self.done.append("wipe")

        @server.tool()
        def restock() -> None:
            self.done.append("restock")

        @server.resource("shop://hours")
        def hours() -> str:
            return "九点到五点"

        @server.prompt()
        def apology(name: str) -> str:
            return f"Apologise to {name}"


if __name__ == "__main__":
    Shop().server.run()
