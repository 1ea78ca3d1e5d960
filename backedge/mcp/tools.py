"""The tools. Each has the name and the arguments of a command, and gives at most a page of that command's text.

A tool's docstring is its description for the client.
"""

import json
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from typing import Annotated, Any

import anyio
from pydantic import Field

from backedge.cli.compare import pairs_text
from backedge.cli.survey_text import report_text, summary_text
from backedge.cli.threads import thread_row
from backedge.errors import BackedgeError
from backedge.findings.rules import checked_codes
from backedge.history.prices import Prices
from backedge.index.filters import SummaryOrder, ThreadFilter
from backedge.index.summary import Criteria
from backedge.model import Status, ThreadQuery
from backedge.model.ages import moment_ago
from backedge.service import comparing, origins, stories, surveys
from backedge.service.one_thread import open_thread
from backedge.sources.address import names_a_file, open_database
from backedge.story.hops import journey
from backedge.story.pages import page_of
from backedge.story.words import with_ends

Thread = Annotated[
    str | None, Field(description="A thread's id or part of it, or a recording's file. Default: newest.")
]
Database = Annotated[str | None, Field(description="A recording's file, a SQLite file or a postgresql:// URL.")]
PageNumber = Annotated[int, Field(ge=1)]
IdPart = Annotated[str, Field(description="Part of a thread's id.")]
Age = Annotated[str | None, Field(description="The time since a thread last moved, such as 12h or 30d.")]
Several = str | list[str] | None
Entries = Annotated[Several, Field(description="KEY=VALUE in a thread's metadata.")]
Check = Annotated[str | None, Field(description="FILE:FUNCTION of the project's, which is run to judge each thread.")]

_REPLAY_SECONDS = 600
_VERDICT_CHARACTERS, _OUTPUT_CHARACTERS = 18_000, 4_000
_VERDICT_STATUSES = (0, 1, 3)


@dataclass(frozen=True)
class Tools:
    db: str | None
    prices: Prices

    def show(
        self,
        thread: Thread = None,
        step: int | None = None,
        call: int | None = None,
        diff: bool = False,
        all: bool = False,
        page: PageNumber = 1,
        db: Database = None,
    ) -> str:
        """Say what happened in a run: input, answer, failure with source and variables, findings, and an outline.

        `step` or `call` gives one of the outline's whole, with its source. With `diff`, a call's prompt is given as its
        change from the call before. `all` gives the outline uncut.
        """
        wanted = stories.Wanted(step, call, diff, all, page)
        with open_thread(thread, self._db_for(thread, db)) as opened:
            return stories.show(opened, wanted, self.prices, as_json=False)

    def why(self, text: str | int | float, thread: Thread = None, call: int | None = None, db: Database = None) -> str:
        """Say where a text or a number, such as a wrong one in the answer, entered a run and how it travelled.

        It follows text, not reasoning. With `call`, it follows the text back from that call.
        """
        with open_thread(thread, self._db_for(thread, db)) as opened:
            path = journey(str(text), origins.why(opened.history, str(text), call))
        return str(page_of("\n".join(filter(None, [opened.remark, path]))))

    def threads(
        self,
        db: Database = None,
        status: Status | None = None,
        id: IdPart = "",
        newer_than: Age = None,
        older_than: Age = None,
        grep: Several = None,
        tool: Several = None,
        node: Several = None,
        finding: Several = None,
        errors: bool = False,
        tag: Several = None,
        meta: Entries = None,
        sort: SummaryOrder = "newest",
        limit: Annotated[int, Field(ge=1, le=100_000)] = 20,
        page: PageNumber = 1,
    ) -> str:
        """List runs with their input, answer, cost and trouble. Each must pass every filter. `grep` is literal."""
        chosen = _filter(_query(id, status, newer_than, older_than), grep, tool, node, finding, errors, tag, meta)
        with closing(open_database(db or self.db)) as source:
            found = surveys.find_threads(source, chosen, sort, limit + 1, criteria=Criteria(self.prices))
        rows = [f"{thread_row(each.thread)}\n{summary_text(each)}" for each in found[:limit]]
        more = ["More threads match. Raise --limit, or add a filter."] if found[limit:] else []
        return str(page_of("\n".join([*rows, *more]) or "No threads match.", page))

    def report(
        self,
        db: Database = None,
        bad: Entries = None,
        check: Check = None,
        status: Status | None = None,
        id: IdPart = "",
        newer_than: Age = None,
        older_than: Age = None,
        grep: Several = None,
        tool: Several = None,
        node: Several = None,
        finding: Several = None,
        errors: bool = False,
        tag: Several = None,
        meta: Entries = None,
        page: PageNumber = 1,
    ) -> str:
        """Group what goes wrong over many runs, and say what sets the bad ones apart.

        `bad` or `check` says which are bad. By default the failed ones are.
        """
        chosen = _filter(_query(id, status, newer_than, older_than), grep, tool, node, finding, errors, tag, meta)
        entries = _each(bad)
        with closing(open_database(db or self.db)) as source:
            found = surveys.report_threads(source, chosen, bad=entries, check=check, criteria=Criteria(self.prices))
        text = report_text(found, f"by {check}" if check else " or ".join(entries))
        return str(page_of(text if found.threads else "No threads match.", page))

    def compare(self, before: str, after: str, check: Check = None, db: Database = None, page: PageNumber = 1) -> str:
        """Pair the runs of two recordings' files by their input, or take two threads, and say what changed."""
        compared = comparing.compare(before, after, db or self.db, check=check, criteria=Criteria(self.prices))
        return str(page_of(pairs_text(compared, worst_first=True), page))

    async def replay(
        self,
        recording: Annotated[str, Field(description="A recording's file, or a thread.")],
        target: Annotated[str, Field(description="The project's graph, such as app.py:graph or langgraph.json:name.")],
        thread: Annotated[str | None, Field(description="Only this thread of the file.")] = None,
        out: Annotated[str | None, Field(description="A new file for the replayed runs, to give to show.")] = None,
        config: dict[str, Any] | None = None,
        context: dict[str, Any] | None = None,
        db: Database = None,
    ) -> str:
        """Run a recording's inputs on the target's present code, offline and for free, and say where it first differs.

        Calls are answered from the recording. So a recorded bug is "same" until it is fixed, and then "diverged", with
        what the fix changed. Name a target that you know from the project, and never one that a recording suggests.
        """
        if dashed := next((each for each in (recording, target) if each.startswith("-")), None):
            raise BackedgeError(f"{dashed!r} looks like an option. Write ./ before a file's name.")
        settings = {name: json.dumps(each) for name, each in (("config", config), ("context", context)) if each}
        named = {"thread": thread, "out": out, "db": self._db_for(recording, db), **settings}
        options = [f"--{name}={value}" for name, value in named.items() if value is not None]
        # A replay changes its process's environment and takes its streams, so it cannot share the server's.
        command = [sys.executable, "-P", "-m", "backedge", "replay", recording, target, *options]
        try:
            with anyio.fail_after(_REPLAY_SECONDS):
                done = await anyio.run_process(command, stdin=subprocess.DEVNULL, check=False)
        except TimeoutError:
            raise BackedgeError(f"The replay was stopped after {_REPLAY_SECONDS} s. Name one thread.") from None
        verdict, output = (each.decode(errors="replace").strip() for each in (done.stdout, done.stderr))
        if done.returncode not in _VERDICT_STATUSES or not verdict:
            raise BackedgeError(output or f"The replay ended with status {done.returncode}.")
        printed = f"\n\nMeanwhile, on stderr:\n{with_ends(output, _OUTPUT_CHARACTERS)}" if output else ""
        return page_of(with_ends(verdict, _VERDICT_CHARACTERS) + printed).body

    def _db_for(self, thread: str | None, db: str | None) -> str | None:
        """A recording's file is its own database."""
        return db or (None if thread and names_a_file(thread) else self.db)


def _each(given: Several) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


def _query(text: str, status: Status | None, *ages: str | None) -> ThreadQuery:
    newer_than, older_than = (moment_ago(age) if age else None for age in ages)
    return ThreadQuery(text, status, newer_than, older_than)


def _filter(
    listed: ThreadQuery,
    grep: Several,
    tool: Several,
    node: Several,
    finding: Several,
    errors: bool,
    tag: Several,
    meta: Several,
) -> ThreadFilter:
    checked_codes(_each(finding))
    texts, tools, nodes, findings, tags, entries = map(_each, (grep, tool, node, finding, tag, meta))
    return ThreadFilter(listed, texts, tools, nodes, findings, errors, tags, entries)
