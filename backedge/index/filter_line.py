"""Reads the overview's filter line, such as `refund tool:search trial=1 bad:reward=0`."""

import re
from collections import defaultdict
from typing import Any, NamedTuple, get_args

from backedge.errors import BackedgeError
from backedge.index.filters import ThreadFilter, split_entry
from backedge.model import Status, ThreadQuery
from backedge.model.ages import moment_ago

_NAMES = ("tool", "node", "finding", "tag", "id", "status", "newer", "older", "bad", "is")
_TERM = re.compile(rf'(?:({"|".join(_NAMES)}):)?((?:"[^"]*"?|\S)*)')
_KINDS = ("bad", "error", "watched")


class FilterLine(NamedTuple):
    chosen: ThreadFilter
    bad: tuple[str, ...]
    """The `KEY=VALUE` entries that make a thread bad."""
    only_bad: bool
    only_watched: bool
    """Only the threads of the program that is being watched."""


def parse_line(line: str) -> FilterLine:
    """A term with no name is `KEY=VALUE`, or else a text to find. One that is still being typed is passed over."""
    terms: defaultdict[str, list[Any]] = defaultdict(list)
    for name, text in _TERM.findall(line):
        if value := text.replace('"', ""):
            terms[name or ("meta" if re.match(r'[^"=]+=.', text) else "grep")].append(value)
    for name, known in (("status", get_args(Status)), ("is", _KINDS)):
        if not set(terms[name]) <= set(known):
            raise BackedgeError(f"{name}: takes one of {', '.join(known)}.")
    for entry in terms["bad"]:
        split_entry(entry)
    newer, older = (moment_ago(terms[name][-1]) if terms[name] else None for name in ("newer", "older"))
    chosen = ThreadFilter(
        ThreadQuery("".join(terms["id"][-1:]), next(reversed(terms["status"]), None), newer, older),
        grep=tuple(terms["grep"]),
        tools=tuple(terms["tool"]),
        nodes=tuple(terms["node"]),
        findings=tuple(terms["finding"]),
        errors="error" in terms["is"],
        tags=tuple(terms["tag"]),
        meta=tuple(terms["meta"]),
    )
    return FilterLine(chosen, tuple(terms["bad"]), "bad" in terms["is"], "watched" in terms["is"])


def term(name: str, value: str) -> str:
    return f'{name}:"{value}"' if " " in value else f"{name}:{value}"


def with_next(line: str, name: str, values: tuple[str, ...]) -> str:
    """Returns the line with the next of these values for a name. After the last comes none."""
    terms = [found for found in _TERM.finditer(line) if found[0]]
    now = next((found[2] for found in terms if found[1] == name), None)
    following = values[values.index(now) + 1 :] if now in values else values
    return " ".join([*(found[0] for found in terms if found[1] != name), *(term(name, each) for each in following[:1])])
