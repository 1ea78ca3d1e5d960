"""The lines above and below the panels: where the user is, and the keys that matter now."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import PurePath

from textual.content import Content
from textual.widget import Widget

from backedge.base.paths import default_store
from backedge.base.text import one_line
from backedge.model.wording import node_list, node_name, running_time
from backedge.project.targets import display_name
from backedge.tui.commands import ALWAYS_SHOWN, Command, Mode
from backedge.tui.keys import usable_key
from backedge.tui.state.view import View
from backedge.tui.styles import BAD, KEY, MUTED, STRONG, WARNING, joined, status, styled
from backedge.tui.widgets.key_bar import Hint, KeyBar
from backedge.tui.widgets.lines import LineWidget

_QUESTION_WIDTH = 60
_Ranked = tuple[int, Content]
"""When room is short, the parts with the highest numbers go first. Those with 0 stay."""


class HeaderBar(LineWidget):
    DEFAULT_CSS = "HeaderBar { height: 1; padding: 0 1; background: $panel; }"

    def __init__(self) -> None:
        super().__init__()
        self._question = ""
        self._left: list[_Ranked] = []
        self._right: list[_Ranked] = []

    def show(self, view: View, badges: Sequence[Content], mode: Mode) -> None:
        on_thread = mode == "thread"
        self._question = view.question if on_thread else ""
        self._left = [(7, styled(("backedge", KEY))), (1, styled((one_line(_graph_name(view), 40), STRONG)))]
        self._right = [(0, _loading(view)), *((0, badge) for badge in badges)]
        if on_thread:
            self._right += [
                (0, _phase(view)),
                (1 if view.reason or any(view.elapsed.values()) else 3, styled((one_line(_reason(view), 60), MUTED))),
                (6, styled((_usage(view), MUTED))),
                (5, styled((f"thread {view.thread_name}" if view.thread_id else "", MUTED))),
            ]
        self.repaint()

    async def on_click(self) -> None:
        await self.run_action("screen.command('threads.copy_id')")

    def line_at(self, y: int) -> Content:
        width = self.size.width
        for limit in range(7, -1, -1):
            left, right = (joined(text for rank, text in side if rank <= limit) for side in (self._left, self._right))
            # The question is cut for the sake of a reason to stop, and of nothing less.
            question = styled(" › " if left else "› ", self._question) if self._question else Content()
            wanted = min(question.cell_length, _QUESTION_WIDTH if limit > 1 else width // 5)
            if left.cell_length + wanted + right.cell_length + 2 <= width:
                break
        return styled(
            styled(left, question).truncate(max(width - right.cell_length - 1, 1), ellipsis=True, pad=True), " ", right
        )


def _graph_name(view: View) -> str:
    if view.graph and view.graph.name != "LangGraph":  # The name of every graph that was given none.
        return view.graph.name
    launch = view.thread.launch if view.thread else None
    if command := view.command or (launch and launch.command):
        return _program_name(command)
    if target := view.program.target if view.program else launch and launch.target:
        return display_name(target)
    file = view.source.rpartition("/")[2] or view.source
    return "" if file == default_store().name else file


def _program_name(command: Sequence[str]) -> str:
    """Returns a command's script or module, or else its executable."""
    scripts = (word for before, word in pairwise(["", *command]) if word.endswith(".py") or before == "-m")
    return PurePath(next(scripts, command[0])).name


def _phase(view: View) -> Content:
    """The phase is the branch's, and must not be taken for that of an earlier step."""
    if view.phase == "empty":
        return Content()
    return status(view.phase) if view.at_end else styled(("now ", MUTED), status(view.phase))


def _usage(view: View) -> str:
    """It counts up to the shown step, and must not be taken for the whole run's, which the conversation gives."""
    usage = str(view.run_usage or "")
    is_whole = view.phase == "finished" and view.at_end
    inside = view.step.entry.namespace if view.step else ()
    up_to = f"before {one_line(node_name(inside[0]), 20)}" if inside else "to here"
    return f"{up_to}: {usage}" if usage and not is_whole else usage


def _reason(view: View) -> str:
    if view.reason:
        return view.reason
    if view.waiting:
        return f"{node_list(each.node for each in view.waiting)} asks"
    longest = running_time(max(view.elapsed.values(), default=0))
    return f"{node_list(path[-1] for path in view.elapsed or view.running)} {longest}".rstrip()


def _loading(view: View) -> Content:
    if view.loading.state == "loading":
        return styled(("loading…", WARNING))
    if view.loading.choices:
        return styled(("choose a graph", WARNING))
    return styled(("✗ load failed", BAD)) if view.load_failed else Content()


class CommandFooter(KeyBar):
    def show(self, available: Iterable[Command], focused: Widget | None) -> None:
        """The commands come in the order of their rank, so a shared key is shown for the one that it runs."""
        hints: dict[str, Hint] = {}
        for command in available:
            if command.footer is not None and (key := usable_key(command, focused)):
                hints.setdefault(key, Hint(key, command.label, command.tooltip, command.footer >= ALWAYS_SHOWN))
        self.set_hints(list(hints.values()))
