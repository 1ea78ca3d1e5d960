"""Takes the README's screenshot from the real app: `python scripts/screenshot.py [FILE]`."""

import asyncio
import os
import re
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SIZE = (124, 34)
FONTS = '"DejaVu Sans Mono", Menlo, Consolas'


async def capture() -> str:
    """The fourth sample question after its approval, scrubbed back to the step that takes the back-edge."""
    from support.screen import open_screen

    async with open_screen("example:rag", size=SIZE) as screen:
        await screen.press("4", "enter")
        await screen.until(lambda _: screen.dialog is not None)
        await screen.press("a")
        await screen.until(lambda view: view.phase == "finished" and not view.scanning)
        while not any(edge.back for edge in screen.view.step.edges):
            await screen.press("left")
        return screen.app.export_screenshot(title="backedge")


def self_contained(svg: str) -> str:
    """Drops the web fonts, and keeps renderers from collapsing the spaces that align the text."""
    svg = re.sub(r"\s*@font-face\s*\{.*?\}", "", svg, flags=re.DOTALL)
    svg = re.sub(r"\s*<!--.*?-->", "", svg, flags=re.DOTALL)
    return svg.replace("Fira Code", FONTS).replace("<text ", '<text xml:space="preserve" ')


def main() -> None:
    destination = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "docs" / "screenshot.svg"
    sys.path.insert(0, str(ROOT / "tests"))
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory() as home:
        os.environ["BACKEDGE_HOME"] = home
        destination.write_text(self_contained(asyncio.run(capture())), encoding="utf-8")


if __name__ == "__main__":
    main()
