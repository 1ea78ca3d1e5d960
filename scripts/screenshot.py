"""Records the README's pictures from the real program, as SVGs: `python scripts/screenshot.py [FOLDER]`."""

import asyncio
import os
import sys
import tempfile
import time
from html import escape
from itertools import pairwise
from pathlib import Path

from rich.style import Style
from textual.strip import Strip

from backedge.tui.textual_private import screen_lines
from backedge.tui.themes import DARK

ROOT = Path(__file__).resolve().parent.parent
COLUMNS, ROWS = 120, 30
CELL_WIDTH, CELL_HEIGHT = 9, 18
FRAME_SECONDS = 0.07
FONT = 'font-size:15px;font-family:"DejaVu Sans Mono",Menlo,Consolas,monospace'

Frame = tuple[float, list[Strip]]
"""When a picture appeared, and its lines."""


async def record_loop() -> list[Frame]:
    """Asks the question that loops, approves its evidence, and goes back to the step that took the back-edge."""
    from support.screen import open_screen

    frames: list[Frame] = []
    async with open_screen("example:rag", size=(COLUMNS, ROWS), delay=0.8) as screen:

        async def film() -> None:
            while True:
                frames.append((time.monotonic(), screen_lines(screen.app.screen)))
                await asyncio.sleep(FRAME_SECONDS)

        async def press(key: str, *, after: float) -> None:
            await asyncio.sleep(after)
            await screen.press(key)

        await screen.settle()
        camera = asyncio.create_task(film())
        await press("enter", after=1.5)
        await screen.until(lambda _: screen.dialog is not None)
        await press("a", after=3)
        await screen.until_phase("finished")
        await press("left", after=2.5)
        while not any(edge.back for edge in screen.view.step.exits):
            await press("left", after=0.3)
        await asyncio.sleep(3)
        camera.cancel()
    return frames


async def record_agent() -> list[Frame]:
    """Has an agent with middleware and subagents answer two turns, and looks into one of the subagents."""
    from support.screen import example_session, open_screen

    questions = ("Explain login", "Explain large uploads, shared links and prices")
    turns = [{"messages": [{"role": "user", "content": each}]} for each in questions]
    async with open_screen(example_session("research"), size=(COLUMNS + 20, ROWS + 6), input=turns[0]) as screen:
        first = await screen.until_phase("finished")
        screen.app.state.control.begin(turns[1], same_thread=True)
        await screen.until(lambda view: len(view.line) > len(first.line) and view.phase == "finished")
        await screen.until(lambda view: not view.scanning)
        await screen.press("up", "up", "enter")
        await screen.press("end")
        lines = screen_lines(screen.app.screen)
    return [(0, lines), (1, lines)]


def line_svg(line: Strip, classes: dict[str, str]) -> str:
    """Each run of text is stretched to its cells, so the drawing holds in any monospace font."""
    backs, texts, column = [], [], 0
    for segment in line.simplify():
        style, text = segment.style or Style(), segment.text
        back, fore = (each.get_truecolor().hex if each else None for each in (style.bgcolor, style.color))
        back, fore = (fore, back) if style.reverse else (back, fore)
        if back and back != DARK.background:
            x, width = column * CELL_WIDTH, segment.cell_length * CELL_WIDTH
            backs.append(f'<path d="M{x} 0h{width}v{CELL_HEIGHT}H{x}" fill="{back}"/>')
        if words := text.strip():
            looks = [
                f"fill:{fore}",
                "font-weight:bold" * bool(style.bold),
                "text-decoration:underline" * bool(style.underline),
            ]
            name = classes.setdefault(";".join(filter(None, looks)), f"c{len(classes)}")
            x, width = (column + text.index(words)) * CELL_WIDTH, len(words) * CELL_WIDTH
            words = escape(words, quote=False).replace(" ", "\N{NO-BREAK SPACE}")
            texts.append(f'<text x="{x}" y="14" textLength="{width}" class="{name}">{words}</text>')
        column += segment.cell_length
    return "".join(backs + texts)


def animation(frames: list[Frame], title: str) -> str:
    """Stacks the pictures as on a film, which moves up by one at a time. Each different line is stored once."""
    classes: dict[str, str] = {}
    lines: dict[str, int] = {}
    pictures = [(at, [lines.setdefault(line_svg(each, classes), len(lines)) for each in shown]) for at, shown in frames]
    began, seconds = frames[0][0], frames[-1][0] - frames[0][0]
    kept = [pictures[0], *(now for before, now in pairwise(pictures) if now[1] != before[1])]
    width, height = frames[0][1][0].cell_length * CELL_WIDTH, len(frames[0][1]) * CELL_HEIGHT
    last = (1 - len(kept)) * height
    moves = "".join(
        f"{(at - began) / seconds:.2%}{{transform:translateY({-n * height}px)}}" for n, (at, _) in enumerate(kept)
    )
    uses = (
        "".join(f'<use href="#l{line}" y="{n * height + y * CELL_HEIGHT}"/>' for y, line in enumerate(picture))
        for n, (_, picture) in enumerate(kept)
    )
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">',
            f"<title>{title}</title>",
            f"<style>text{{{FONT}}}{''.join(f'.{name}{{{looks}}}' for looks, name in classes.items())}",
            f"@keyframes film{{{moves}}}#film{{animation:film {seconds:.1f}s step-end infinite}}",
            f"@media(prefers-reduced-motion){{#film{{animation:none;transform:translateY({last}px)}}}}",
            f'</style><rect width="100%" height="100%" fill="{DARK.background}"/><defs>',
            *(f'<g id="l{number}">{line}</g>' for line, number in lines.items()),
            f'</defs><clipPath id="window"><rect width="{width}" height="{height}"/></clipPath>',
            '<g clip-path="url(#window)"><g id="film">',
            *uses,
            "</g></g></svg>\n",
        ]
    )


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "docs"
    sys.path.insert(0, str(ROOT / "tests"))
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory() as home:
        os.environ["BACKEDGE_HOME"] = home
        for name, record, title in (
            (
                "screenshot",
                record_loop,
                "Backedge runs its bundled agent round the loop, through the review, to an answer",
            ),
            ("agent", record_agent, "The conversation of an agent with middleware and subagents"),
        ):
            (folder / f"{name}.svg").write_text(animation(asyncio.run(record()), title), encoding="utf-8")


if __name__ == "__main__":
    main()
