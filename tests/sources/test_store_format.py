"""A store that a release wrote must keep opening, notes and all."""

import shutil
from pathlib import Path

from backedge.model import LogLine, TaskRun
from support.databases import execute, history_of

STORE = Path(__file__).parent / "fixtures" / "store-1.db"


def test_format_1_opens_with_its_notes():
    with history_of(STORE) as history:
        step = history.step(history.timeline.head)
        assert history.ending(history.timeline.head).status == "paused"
    assert [(change.reducer, change.inferred) for change in step.changes] == [("operator.add", False)]
    assert [note.text.strip() for note in step.notes if isinstance(note, LogLine)] == ["drafting"]
    assert [note.outcome for note in step.notes if isinstance(note, TaskRun)] == ["finished"]


def test_a_later_format_asks_for_an_upgrade(tmp_path, cli):
    copy = shutil.copy(STORE, tmp_path)
    execute(copy, "UPDATE backedge_format SET version = 3")
    assert "Upgrade Backedge" in cli("threads", copy, status=2).stderr
