"""`backedge report`."""

from contextlib import closing

import click

from backedge.cli.filters import bad_option, check_option, filter_options
from backedge.cli.options import price_option, python_option
from backedge.cli.output import json_option, say, say_json
from backedge.cli.survey_text import report_text
from backedge.history.prices import Prices
from backedge.index.filters import ThreadFilter
from backedge.index.summary import Criteria
from backedge.service.survey_shapes import report_json
from backedge.service.surveys import report_threads
from backedge.sources.address import open_database


@click.command()
@filter_options
@bad_option
@check_option
@python_option
@price_option
@json_option
def report(
    db: str | None,
    chosen: ThreadFilter,
    bad: tuple[str, ...],
    check: str | None,
    python: str | None,
    prices: Prices,
    as_json: bool,
) -> None:
    """Group what goes wrong over many threads, and say what sets the bad ones apart.

    By default the failed threads are the bad ones.
    """
    with closing(open_database(db)) as source:
        found = report_threads(source, chosen, bad=bad, check=check, python=python, criteria=Criteria(prices))
    if as_json:
        say_json(report_json(found))
    elif found.threads:
        say(report_text(found, f"by {check}" if check else " or ".join(bad)))
    else:
        say(f"No threads {'are stored' if chosen == ThreadFilter() else 'match'}.", err=True)
