"""`backedge examples`."""

import click

from backedge.cli.output import json_option, say, say_json
from backedge.project.catalogue import CATALOGUE
from backedge.project.targets import EXAMPLE, showcase_of
from backedge.service.shapes import examples_json


@click.command()
@json_option
def examples(as_json: bool) -> None:
    """List the bundled examples."""
    showcases = {EXAMPLE + name: showcase for name in CATALOGUE if (showcase := showcase_of(EXAMPLE + name))}
    if not as_json:
        width = max(map(len, showcases))
        say("\n".join(f"{target:<{width}}  {showcase.summary}" for target, showcase in showcases.items()))
        say("\nOpen one with `backedge run example:NAME`.")
        return
    say_json(examples_json(showcases))
