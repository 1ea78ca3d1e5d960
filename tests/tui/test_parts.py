"""The screen's parts that need no run."""

import itertools
import subprocess
import sys

from backedge.tui.features import commands_by_title
from backedge.tui.styles import marked, styled
from backedge.tui.widgets.deltas import delta_rows
from backedge.tui.widgets.rows import Row, flatten, paged, wrap


def test_the_screen_does_not_import_langgraph():
    code = "import sys, backedge.tui.app; sys.exit('langgraph' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_commands_have_their_own_ids_and_those_in_the_footer_have_keys():
    commands = [command for section in commands_by_title().values() for command in section]
    assert len({command.id for command in commands}) == len(commands)
    assert all(command.keys for command in commands if command.footer is not None)


def test_rows_are_built_only_as_far_as_they_are_open():
    rows = list(paged((Row(styled(str(number))) for number in itertools.count()), 3))
    assert [placed.row.text.plain for placed in flatten(rows, {})] == ["0", "1", "2", "… more"]
    for _ in range(2):
        assert [placed.row.text.plain for placed in flatten(rows, {("…",): True})] == [*"012345678", "… more"]


def test_a_change_deep_in_a_long_text_is_in_sight():
    filler = "word " * 200_000
    rows = flatten(delta_rows(f"{filler}old {filler}", f"{filler}new {filler}", ("text",)), {})
    removed, added = (wrap(row, 60, is_tree=False)[0].plain for row in rows)
    assert removed.startswith("- …")
    assert " old " in removed
    assert " new " in added


def test_removed_items_keep_their_old_indexes():
    rows = flatten(delta_rows(["a", "b", "c"], ["x", "y", "a"], ("list",)), {})
    assert [wrap(row, 60, is_tree=False)[0].plain for row in rows][2:] == ['- [1] "b"', '- [2] "c"']


def test_marks_stay_on_their_words_when_text_is_escaped():
    content = marked("\x1b amber", [(2, 7)])
    assert [content.plain[span.start : span.end] for span in content.spans] == ["amber"]
