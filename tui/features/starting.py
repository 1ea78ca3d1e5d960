"""Starting runs: from the command line, and from the start view."""

from backedge.debugger.view import View
from backedge.errors import BackedgeError
from backedge.model import ABSENT
from backedge.protocol import Ability
from backedge.tui.commands import Feature, command


class Starting(Feature):
    TITLE = "Starting a run"

    _awaits_thread = False
    """A thread was named on the command line, and it is not yet known whether it is new."""

    def started(self) -> None:
        opening, can_run = self.bench.opening, Ability.RUN in self.view.abilities
        self._awaits_thread = opening.thread_id is not None and opening.input is ABSENT and can_run
        if opening.thread_id is not None:
            self.control.open_thread(opening.thread_id, may_be_new=can_run)
        if opening.input is not ABSENT:
            self.control.begin(opening.input, same_thread=opening.thread_id is not None)
        elif opening.thread_id is None and can_run:
            self._open_start_view()

    def view_changed(self, before: View) -> None:
        if self._awaits_thread and self.view.thread_id is not None:
            self._awaits_thread = False
            if not self.view.line:
                self._open_start_view()

    @command("start.new", "n", "new", "Start a run with a new question or input", needs=Ability.RUN, footer=60)
    def new(self) -> None:
        self._open_start_view()

    @command("start.run", "enter", "run", "Run the chosen input", mode="start", footer=10)
    def run(self) -> None:
        self._begin(stepping=False)

    @command("start.step", "s ctrl+s", "step", "Start the chosen input, one step at a time", mode="start", footer=11)
    def step(self) -> None:
        self._begin(stepping=True)

    @command(
        "start.type", "tab n", "type or pick", "Move between the samples and your own input", mode="start", footer=12
    )
    def swap(self) -> None:
        self.bench.start.swap_focus()

    @command("start.pick", "1 2 3 4 5 6 7 8 9", "pick", "Select a sample by its number", mode="start", takes_key=True)
    def pick(self, key: str) -> None:
        self.bench.start.select(int(key) - 1)

    @command(
        "start.turn",
        "ctrl+n",
        "same thread",
        "Choose between a new thread and the next turn of the shown one",
        mode="start",
        when=lambda view: view.thread_id is not None,
        footer=13,
    )
    def toggle_thread(self) -> None:
        self.bench.start.toggle_thread()

    @command(
        "start.back",
        "escape",
        "back",
        "Go back to the shown thread",
        mode="start",
        when=lambda view: bool(view.line),
        footer=14,
    )
    def back(self) -> None:
        self.bench.switch_to("thread")

    def _open_start_view(self) -> None:
        # A thread that was named but has no run yet is waiting for this one.
        self.bench.start.reset(same_thread=self.view.thread_id is not None and not self.view.line)
        self.bench.switch_to("start")

    def _begin(self, *, stepping: bool) -> None:
        if self.view.loading.state == "failed" and self.view.graph is None:
            raise BackedgeError("The graph did not load, so there is nothing to run.")
        if (chosen := self.bench.start.chosen_input()) is not ABSENT:
            self.control.begin(chosen, stepping=stepping, same_thread=self.bench.start.same_thread)
            self.bench.switch_to("thread")
