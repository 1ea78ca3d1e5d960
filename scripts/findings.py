"""Rewrites the list of rules in docs/findings.md from the rules themselves. `make docs` runs it."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from backedge.findings.rule import Rule, Topic
from backedge.findings.rules import RULES

PAGE = Path(__file__).parent.parent / "docs" / "findings.md"
START, END = "<!-- `make docs` writes this part from the rules. -->", "<!-- End of the rules. -->"
MARKS = {"whole": " ●", "part": " ◐", "none": ""}


def entry(rule: Rule) -> str:
    fix = re.sub(r"[\[*]|\b_", r"\\\g<0>", rule.fix)  # A fix is plain text.
    not_reported = rule.not_reported and f"Not reported: {rule.not_reported}."
    lines = [f"**`{rule.code}`**{MARKS[rule.unwatched]} {rule.what}", f"- {fix}"]
    lines += [f"- {not_reported} {rule.limits}"] if not_reported or rule.limits else []
    return "\n".join(textwrap.fill(line, 120, subsequent_indent="  ", break_on_hyphens=False) for line in lines)


def sections() -> Iterator[str]:
    for topic in Topic:
        if entries := [entry(rule) for rule in RULES.values() if rule.topic is topic]:
            yield from (f"## {topic.value}", *entries)


def current_page() -> str:
    page = PAGE.read_text(encoding="utf-8")
    return "\n\n".join([page[: page.index(START)] + START, *sections(), page[page.index(END) :]])


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
