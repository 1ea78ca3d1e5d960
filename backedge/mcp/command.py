"""`backedge mcp`."""

from importlib.util import find_spec

import click

from backedge.base.install import install_hint
from backedge.cli.options import db_option, price_option
from backedge.errors import BackedgeError
from backedge.history.prices import Prices


@click.command()
@db_option
@price_option
def mcp(db: str | None, prices: Prices) -> None:
    """Serve threads, report, compare, show, why and replay to a coding agent, by MCP on stdio."""
    if find_spec("mcp") is None:
        raise BackedgeError(f"The MCP server needs an extra: {install_hint('mcp')}")
    from backedge.mcp.server import build_server

    build_server(db, prices).run()
