"""What `trace` and `history` share to report findings and interrupts."""

import click

from backedge.cli.as_text import finding_text, interrupt_text
from backedge.cli.output import say, say_json
from backedge.model import Finding, Interrupt
from backedge.service.shapes import finding_json, interrupt_json


def _ignored(_ctx: click.Context, _param: click.Parameter, codes: tuple[str, ...]) -> frozenset[str]:
    from backedge.findings.config import project_ignores  # `diff` and `blame` must not wait for the rules.
    from backedge.findings.rules import checked_codes

    return checked_codes(codes) | project_ignores()


ignore_option = click.option(
    "--ignore",
    multiple=True,
    metavar="CODE[:NODE]",
    callback=_ignored,
    help="Leave out the findings with this code, or only those at this node. Once for each.",
)


def say_finding(finding: Finding, as_json: bool) -> None:
    say_json(finding_json(finding)) if as_json else say(finding_text(finding))


def say_interrupt(interrupt: Interrupt, as_json: bool) -> None:
    say_json(interrupt_json(interrupt)) if as_json else say(interrupt_text(interrupt))
