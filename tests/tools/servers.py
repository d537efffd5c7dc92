"""Real MCP servers: `python servers.py catalogue`, `odd`, `small`, or `small PORT` for HTTP.

`odd FLAG FILE …` writes the input of its tool `query` to FILE.
"""

import inspect
import io
import json
import os
import subprocess
import sys
import threading
import time
import tomllib
from pathlib import Path

CATALOGUE = tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text("utf-8"))
INSTRUCTIONS = "Company systems. " + "Ask before you write to any of them. " * 30 + "Dates are UTC."


def entry(*arguments):
    return {"command": sys.executable, "args": [__file__, *arguments]}


def catalogue():
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("company", instructions=INSTRUCTIONS)
    for signature, description in CATALOGUE["tools"].items():
        name, _, inputs = signature.rstrip(")").partition("(")

        def echo(**given):
            return str(given)

        echo.__signature__ = inspect.Signature(
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, annotation=str)
            for key in inputs.replace(",", "").split()
        )
        server.add_tool(echo, name, description=description)
    return server


def small():
    from mcp.server.mcpserver import Context, Image, MCPServer

    server = MCPServer("small")

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    @server.tool()
    def long() -> str:
        return "row\n" * 10_000 + f"the end, with {os.environ['SERVICE_TOKEN']}"

    @server.tool()
    def picture() -> Image:
        import PIL.Image

        PIL.Image.new("RGB", (30, 20)).save(png := io.BytesIO(), "PNG")
        return Image(data=png.getvalue(), format="png")

    @server.tool()
    def refuse() -> str:
        raise ValueError("no")

    @server.tool()
    def crash() -> str:
        os._exit(1)

    @server.tool()
    def hang() -> str:
        time.sleep(600)

    @server.tool()
    def cling() -> str:
        """Start a child, and no longer end when stdin closes."""
        threading.Thread(target=time.sleep, args=[600], daemon=False).start()
        return str(subprocess.Popen(["sleep", "600"], stdin=subprocess.DEVNULL).pid)

    @server.tool()
    def header(name: str, context: Context) -> str:
        return context.request_context.request.headers[name]

    return server


def odd():
    from mcp import types
    from mcp.server.mcpserver import MCPServer

    schemas = {
        "files.list/all": {"type": "object", "anyOf": [{"required": ["a"]}]},
        "invalid": {"type": "object", "properties": {"a": {"type": "text"}}},
        "query": {
            "type": "object",
            "oneOf": [
                {"properties": {"$filter": {"type": "string"}}, "required": ["$filter"]},
                {"properties": {"rows": {"items": {"properties": {"unit price": {}}}}}},
            ],
        },
    }

    class Odd(MCPServer):
        async def list_tools(self):
            return [types.Tool(name=name, input_schema=each) for name, each in schemas.items()]

        async def call_tool(self, name, arguments, *_, **__):
            if name == "query":
                Path(sys.argv[3]).write_text(json.dumps(arguments))
                said = [types.TextContent(type="text", text="Found one.")]
                return types.CallToolResult(content=said, structured_content={"argv": sys.argv[2:]})
            return types.CallToolResult(content=[], structured_content={"called": name})

    return Odd("odd")


if __name__ == "__main__":
    server = globals()[sys.argv[1]]()
    if len(sys.argv) == 3:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
    else:
        server.run()
