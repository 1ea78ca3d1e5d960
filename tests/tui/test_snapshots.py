"""The finished look of the main job. `UPDATE_SNAPSHOTS=1` rewrites the snapshots; read their diff."""

import os
import re
from pathlib import Path

import pytest

from backedge.tui.dialogs.review import ReviewDialog
from support.screen import open_screen

SNAPSHOTS = Path(__file__).with_name("snapshots")


def steady(text):
    """Blanks the ids and timings, which differ from run to run, and keeps the layout."""
    text = re.sub(r"…[0-9a-f]{8}\b", "…xxxxxxxx", text)
    text = re.sub(r" · (?:<?\d+ ms|[\d.]+ s) ─", lambda found: " " + "─" * (len(found[0]) - 1), text)
    header, _, rest = text.partition("\n")
    return re.sub(r" {2,}", "  ", re.sub(r" · (?:to here: )?(?:<?\d+ ms|[\d.]+ s)", "", header)) + f"\n{rest}\n"


@pytest.mark.parametrize("size", [(80, 24), (140, 40)], ids=lambda size: "{}x{}".format(*size))
async def test_the_main_job_looks_as_it_did(size):
    shots = {}
    async with open_screen(size=size) as screen:

        async def shoot(name, text):
            await screen.until(lambda view: not view.scanning and text in screen.text())
            await screen.settle()
            shots[name] = steady(screen.text())

        await shoot("start", "Ask a question")
        await screen.press("enter")
        await screen.until_dialog(ReviewDialog)
        await shoot("review", "› Why is the light")
        await screen.press("a")
        await shoot("answer", "✓ finished")
        await screen.press("left", "left", "left", "left")
        await shoot("back-edge", "by the back-edge")

    file, seen = SNAPSHOTS / "{}x{}.txt".format(*size), "\n".join(f"{name}\n{text}" for name, text in shots.items())
    if os.environ.get("UPDATE_SNAPSHOTS"):
        file.write_text(seen, encoding="utf-8")
    assert seen == file.read_text(encoding="utf-8")
