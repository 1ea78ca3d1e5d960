"""`backedge graph`."""

from contextlib import closing

import click

from backedge.cli.as_json import topology_json
from backedge.cli.output import json_option, say, say_json
from backedge.cli.trace import load_batch
from backedge.layout import draw, mermaid
from backedge.session import run_session


@click.command()
@click.argument("target", default="example:rag")
@click.option("--mermaid", "as_mermaid", is_flag=True, help="Print a Mermaid flowchart.")
@click.option("--compact", is_flag=True, help="Draw each node on one row.")
@json_option
def graph(target: str, as_mermaid: bool, compact: bool, as_json: bool) -> None:
    """Print a graph's declared topology."""
    if as_mermaid and as_json:
        raise click.UsageError("Choose --mermaid or --json, not both.")
    with closing(run_session(target)) as session:
        topology = load_batch(session).graph.topology
    if as_json:
        say_json(topology_json(topology))
    else:
        say(mermaid(topology) if as_mermaid else draw(topology, compact=compact))
