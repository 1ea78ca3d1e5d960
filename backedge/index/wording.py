"""Phrases for summaries and reports, which the commands and the screen share."""

from backedge.base.text import plural
from backedge.index.report import ProblemGroup
from backedge.model.wording import node_name


def problem_title(group: ProblemGroup) -> str:
    """Returns a finding's code and node, or the node or tool that gave an error."""
    example, where = group.example, "/".join(map(node_name, group.example.where.split("/")))
    if example.kind == "finding":
        return " · ".join(filter(None, [example.code, where]))
    return f"{where or 'the run'} failed" if example.kind == "failure" else where


def how_often(group: ProblemGroup) -> str:
    return "once" if group.count == 1 else f"{group.count:,} times in {plural(group.threads, 'thread')}"
