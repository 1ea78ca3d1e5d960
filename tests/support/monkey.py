"""Uses the screen at random."""

from backedge.tui.features import COMMANDS

KEYS = sorted({key for command in COMMANDS for key in command.keys} - {"q", "ctrl+q", "ctrl+p", "colon"})
KEYS += ["enter", "escape", "escape", "up", "up", "down", "left", "space", "tab", "pagedown", "pageup", "j", "3"] * 3


async def monkey(screen, chance, moves, without=()):
    """Presses keys, clicks and resizes. It fails at the first internal error."""
    for _ in range(moves):
        roll, (width, height) = chance.random(), screen.app.size
        if roll < 0.1:
            sizes = [(80, 24), (140, 40), *((chance.randint(least, 200), chance.randint(4, 60)) for least in (5, 60))]
            await screen.pilot.resize_terminal(*chance.choice([*sizes, (chance.randint(5, 40), chance.randint(4, 20))]))
        elif roll < 0.25:
            # Not on the last row, where the key that quits is.
            await screen.pilot.click(offset=(chance.randrange(width), chance.randrange(height - 1)))
        else:
            await screen.press(chance.choice([key for key in KEYS if key not in without]))
        await screen.settle()
        screen.check_notices()
    assert (screen.app.is_running, screen.app.return_code) == (True, None)
