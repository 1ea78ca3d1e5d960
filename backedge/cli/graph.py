"""`backedge graph`."""

import shutil
from contextlib import closing
from pathlib import Path

import click

from backedge.cli.completion import files
from backedge.cli.options import python_option
from backedge.cli.output import json_option, say, say_json
from backedge.cli.trace import load_graph
from backedge.layout import draw, mermaid
from backedge.project.targets import PROJECT_FILE
from backedge.service.opening import run_session
from backedge.service.shapes import topology_json


@click.command()
@click.argument("target", required=False, shell_complete=files)
@click.option("--mermaid", "as_mermaid", is_flag=True, help="Print a Mermaid flowchart.")
@click.option("--compact", is_flag=True, help="Draw each node on one row.")
@python_option
@json_option
def graph(target: str | None, as_mermaid: bool, compact: bool, python: str | None, as_json: bool) -> None:
    """Print a graph's declared topology.

    TARGET is as for `run`. With none, it is the langgraph.json in this folder, or else the bundled agent.
    """
    if as_mermaid and as_json:
        raise click.UsageError("Choose --mermaid or --json, not both.")
    target = target or (PROJECT_FILE if Path(PROJECT_FILE).is_file() else "example:rag")
    with closing(run_session(target, python=python)) as session:
        topology = load_graph(session).topology
    if as_json:
        say_json(topology_json(topology))
    elif as_mermaid:
        say(mermaid(topology))
    else:
        say(draw(topology, compact=compact, width=shutil.get_terminal_size().columns))
