"""A FastMCP server whose tools answer with the arguments that they were sent.

    pip install fastmcp
    python server.py list > tools.json    # the schemas that the page's tests use
    python server.py 8000                 # serves them; FASTMCP_URL=http://127.0.0.1:8000/mcp points the tests here
"""

import json
import sys
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal

import pydantic.v1
from fastmcp import FastMCP
from fastmcp.server.middleware import Middleware as ToolMiddleware
from fastmcp.tools import Tool, ToolResult
from pydantic import BaseModel, Field
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware


class Currency(str, Enum):
    """An ISO 4217 code."""

    EUR = "EUR"
    NOK = "NOK"
    USD = "USD"


class Address(BaseModel):
    street: str
    floor: int | None = None


class Line(BaseModel):
    sku: str
    quantity: int = Field(1, ge=1)


class Card(BaseModel):
    method: Literal["card"]
    last_digits: str


class Invoice(BaseModel):
    method: Literal["invoice"]
    due: date


class Folder(BaseModel):
    name: str
    children: list["Folder"] = []


class OldPrice(pydantic.v1.BaseModel):
    currency: Currency = pydantic.v1.Field(description="Pydantic 1 wraps this reference in allOf")


class Echo(ToolMiddleware):
    """Lets the tool check its arguments, and then answers with them."""

    async def on_call_tool(self, context, call_next):
        await call_next(context)
        return ToolResult(content=json.dumps(context.message.arguments))


# References stay as pydantic wrote them, which is what the official Python SDK sends too.
server = FastMCP("shop", middleware=[Echo()], dereference_schemas=False)


@server.tool
def convert(amount: float, from_currency: Currency, to_currency: Currency = Currency.EUR, fee: Decimal | None = None):
    """Converts an amount of money."""


@server.tool
def search(
    query: str,
    tags: list[str],
    in_stock: bool | None,
    note: str | None = "none given",
    limit: int = 10,
    archived: bool | None = None,
    sizes: list[int] | None = None,
    currencies: set[Currency] | None = None,
):
    """Finds articles."""


@server.tool
def order(
    ship_to: Address,
    lines: list[Line],
    payment: Annotated[Card | Invoice, Field(discriminator="method")],
    bill_to: Address | None = None,
    position: tuple[float, float] | None = None,
    labels: dict[str, int] | None = None,
    anything: Any = None,
):
    """Places an order."""


class ModelTool(Tool):
    model: Any = Field(exclude=True)

    async def run(self, arguments):
        self.model(**arguments)
        return ToolResult(content=[])


# The schema of a recursive model is a reference at its root.
server.add_tool(ModelTool(name="file", model=Folder, parameters={**Folder.model_json_schema(), "type": "object"}))
server.add_tool(ModelTool(name="price", model=OldPrice, parameters=OldPrice.schema()))


async def print_tools():
    from fastmcp import Client

    async with Client(server) as client:
        tools = await client.list_tools()
    print(json.dumps([tool.model_dump(by_alias=True, exclude_none=True) for tool in tools], indent=2))


if sys.argv[1] == "list":
    import asyncio

    asyncio.run(print_tools())
else:
    cors = Middleware(
        CORSMiddleware,
        allow_origin_regex=r"http://127\.0\.0\.1:\d+",
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
        expose_headers=["Mcp-Session-Id", "WWW-Authenticate"],
    )
    server.run(transport="http", host="127.0.0.1", port=int(sys.argv[1]), middleware=[cors], show_banner=False)
