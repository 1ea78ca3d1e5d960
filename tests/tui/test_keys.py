"""Remapping keys, the help, and the keys that a source cannot offer."""

import re

import pytest

from backedge.errors import BackedgeError
from backedge.model.protocol import Ability
from backedge.tui.app import read_keymap
from backedge.tui.dialogs.asking import AskingDialog
from backedge.tui.dialogs.base import Dialog
from support.asking import QUESTION, refund_agent, session_on
from support.screen import open_screen, session_of


@pytest.fixture
def config(home):
    home.mkdir()
    return home / "config.toml"


async def test_remapped_keys_work_and_are_shown_and_the_old_ones_are_free(config):
    config.write_text('[keys]\nreview.open = "F5"\nhistory.back = ["H"]\nfork.here = []\nthreads.export = "X"\n')
    async with open_screen(session_on(refund_agent("batched")), input=QUESTION, size=(120, 100)) as screen:
        await screen.until_dialog(AskingDialog)
        last = screen.view.position
        await screen.press("H", "left")
        assert screen.view.position == last - 1
        assert "H back" in screen.text()

        await screen.press("escape", "end", "c", "f")
        assert screen.dialog is None
        assert "F5 answer" in screen.text(screen.bench.banner)
        footer = screen.text(screen.bench.footer)
        assert "F5 answer" in footer
        assert "H back" in footer
        assert "fork" not in footer

        await screen.press("X")
        assert "Export thread" in screen.text()
        await screen.press("escape", "question_mark")
        text = screen.text()
        assert re.search(r"F5 +Answer the question", text)
        assert text.index("In the graph") < text.index("Running")
        assert len(re.findall(r"│  c  ", text)) == 1, "several commands share this key"

        await screen.press("escape", "f5", "a", "a")
        await screen.until_phase("finished")
        await screen.press("f")
        assert screen.dialog is None


async def test_a_command_keeps_a_key_that_it_shared_with_a_remapped_one(config):
    config.write_text('[keys]\n"run.pause" = "f8"\n"run.step" = "f10"')
    async with open_screen(session_on(refund_agent("batched")), input=QUESTION) as screen:
        await screen.until_dialog(AskingDialog)
        await screen.press("escape", "c")
        assert isinstance(screen.dialog, AskingDialog)


async def test_lists_and_the_graph_gain_keys_beside_their_arrows(config):
    config.write_text('[keys]\nhistory.in = []\nhistory.out = []\nrows.down = "j"\nrows.up = "k"\ngraph.next = "j"')
    async with open_screen(session_on(refund_agent("batched")), input=QUESTION, size=(120, 100)) as screen:
        await screen.until_dialog(AskingDialog)
        await screen.press("escape", "4")
        tab, graph, rows = screen.bench.inspector.tab, screen.bench.graph, []
        for key in ("down", "j", "k", "down"):
            await screen.press(key)
            rows.append(tab.current)
        assert rows[0] == rows[2] != rows[1] == rows[3]

        graph.focus()
        await screen.press("down")
        before = graph.selected
        await screen.press("j")
        assert graph.selected != before
        await screen.press("up", "question_mark", "pagedown")
        assert graph.selected == before
        assert re.search(r"↓ j +Move the cursor to the next node", screen.text())


async def test_a_list_under_a_text_field_gains_keys_too_but_letters_stay_text(config):
    config.write_text('[keys]\nhistory.in = []\nrows.down = ["j", "f6"]')
    async with open_screen() as screen:
        first = screen.bench.start.chosen_input()
        await screen.press("f6")
        assert screen.bench.start.chosen_input() != first
        await screen.type("jam")
        assert screen.bench.start.chosen_input() == {"question": "jam"}


def test_the_fixed_keys_of_dialogs_are_found_at_any_depth():
    keys = Dialog.fixed_keys()
    assert {"escape", "o", "ctrl+r", "home", "1", "9"} <= keys
    assert "ctrl+z" not in keys, "it is a command's, and may be remapped"


@pytest.mark.parametrize(
    ("written", "name"),
    [("Ctrl+Y", "ctrl+y"), ("shift+j", "J"), (";", "semicolon"), ("alt++", "alt+plus"), (" F6 ", "f6"), ("é", "é")],
)
def test_keys_are_read_as_people_write_them(config, written, name):
    config.write_text(f'\ufeff# Mine\r\n[keys]\r\nrun.step = "{written}"\r\n', encoding="utf-8")
    assert read_keymap(config).commands["run.step"].keys == (name,)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('[keys]\nrun.stp = "j"', "Did you mean run.st"),
        ('[keys]\nrun.step = "ctrl-j"', "'ctrl-j' is not a key"),
        ('[keys]\nrun.step = ""', "'' is not a key"),
        ('[keys]\nrun.step = "f"', "would run both run.step and fork.here"),
        ('[keys]\nrun.step = "ctrl+i"', "terminals send"),
        ('[keys]\nrun.step = "down"', "the focused panel uses"),
        ('[keys]\nrows.down = "j"', "would run both rows.down and history.in. Give history.in another"),
        ('[keys]\nrows.down = "up"', "would run both rows.down and rows.up"),
        ('[keys]\nrun.step_out = []\nrows.open = "o"', "which dialogs use"),
        ('[keys]\nrun.step = "f6"\nrows.down = "f6"', "the focused panel uses"),
        ('[keys]\nreview.open = "a"', "decides the question"),
        ("[keys]\nrun.step = 5", "takes a key in quotes"),
        ('[keys]\nrun.step = "j"\n"run.step" = "k"', "given twice"),
        ("[keys]\nrun.step = j", "line 2"),
        ('run.step = "j"', r"under the line \[keys\]"),
        ("#" * 100_001, "larger than"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_config_names_its_file_and_the_cause(config, text, error):
    config.write_text(text)
    with pytest.raises(BackedgeError, match=f"config.toml.*{error}"):
        read_keymap(config)


async def test_a_watched_program_answers_its_own_interrupts():
    async with open_screen(session_on(refund_agent("batched")), input=QUESTION) as screen:
        thread_id = (await screen.until_phase("paused")).thread_id
    session = session_on(refund_agent("batched"))
    session.driver.abilities = frozenset({Ability.STEP})
    async with open_screen(session, thread_id=thread_id, size=(160, 100)) as screen:
        await screen.until_text("The program answers it")
        assert "fork" not in screen.text(screen.bench.footer)
        await screen.press("f")
        reason = "the program runs its own graph"
        assert reason in screen.text()
        await screen.press("v", "a")
        assert "The program answers this itself" in screen.text()
        await screen.press("escape", "Y", "question_mark")
        assert f"Start a new branch from this step. Not offered: {reason}" in screen.text()
        assert (screen.app.clipboard, screen.view.phase) == (thread_id, "paused")


async def test_ctrl_c_pauses_a_moving_run_and_streaming_is_switched():
    async with open_screen(input={"question": "What is the MTBF?"}, delay=3600) as screen:
        streams = (await screen.until(lambda view: view.phase == "running" and view.step)).stream_tokens
        await screen.press("ctrl+c", "S")
        assert (await screen.until_phase("held")).stream_tokens is not streams


async def test_no_hint_names_a_key_that_was_given_up(config):
    config.write_text('[keys]\nlayout.zoom = "Z"\nhistory.forward = "F"\n')
    source = "from langgraph.graph import StateGraph\n"
    source += "graph = StateGraph(dict).add_node('work', lambda state: state).set_entry_point('work')"
    async with open_screen(session_of(source), input={}) as screen:
        await screen.until_phase("finished")
        await screen.press("home", "p")
        assert screen.notices[-1] == "No field has a value at this step. Go to a later one."
        for number in range(12):
            screen.app.state.totals.toggle_pin((f"field{number}",))
        await screen.until_text("more pins; Z makes room")
