"""Starts a new branch from a stored checkpoint: as it was, with an edited state, or with another answer."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from textual.content import Content

from backedge.base.text import one_line, plural
from backedge.history.wording import full_label, summary
from backedge.inputs.drafts import Draft, drafts_for
from backedge.model import ABSENT, Change, ChannelInfo, Entry, Path, Step
from backedge.model.loading import Loading
from backedge.model.protocol import Ability, Edit
from backedge.model.wording import headline, node_list, path_text, preview, short_id
from backedge.replays.policy import Policy
from backedge.service.branching import ForkPlan
from backedge.tui.commands import RERUN, Feature, command, has_step
from backedge.tui.dialogs.edit import CheckedEdit, EditDialog
from backedge.tui.dialogs.fields import FieldsDialog
from backedge.tui.dialogs.fork import Decision, closing_remarks, fork_dialog, fork_reuse
from backedge.tui.dialogs.reuse import ForkRemark, Reuse
from backedge.tui.features.command_rerun import CommandRerun
from backedge.tui.panels.inspector import Inspector
from backedge.tui.state.control import ScreenControl
from backedge.tui.state.screen import ScreenState
from backedge.tui.state.view import View
from backedge.tui.styles import GOOD, INFO, MUTED, WARNING, styled
from backedge.tui.typeahead import Typeahead


@dataclass(frozen=True)
class _Proposal:
    """A fork that has yet to be confirmed."""

    plan: ForkPlan
    reuse: Reuse
    title: str
    verb: str = "Replay"
    edits: Mapping[str, CheckedEdit] = field(default_factory=dict)
    """By channel."""

    def edited(self, *another: Edit) -> ForkPlan:
        edits = {channel: each.edit for channel, each in self.edits.items()} | {each.channel: each for each in another}
        return self.plan.edited(edits.values())


@dataclass
class Forking(Feature):
    TITLE = "Time travel"

    control: ScreenControl
    inspector: Inspector
    state: ScreenState
    command_rerun: CommandRerun
    typeahead: Typeahead
    _unstored: tuple[tuple[str, Path], Draft] | None = None
    """The last text that was accepted, with its checkpoint and path, in case its fork is refused or put off."""

    def badge(self) -> Content | None:
        copy = self.view.copy
        return styled((f"copy of {one_line(short_id(copy.original_id), 20)}", INFO)) if copy else None

    def view_changed(self, before: View) -> None:
        if self.view.line[-1:] != before.line[-1:] and self.view.live:
            self._unstored = None

    @command("fork.here", "f", "fork", "Start a new branch from this step", needs=RERUN, when=has_step, footer=40)
    def fork(self) -> None:
        if self.view.step:
            self._propose(self.view.step.id, self._confirm)

    @command(
        "fork.edit",
        "e",
        "edit",
        "Edit the field or message under the cursor, and fork from there",
        needs=Ability.EDIT,
        when=has_step,
        footer=45,
    )
    def edit(self) -> None:
        if self.view.step:
            self._propose(self.view.step.id, self._begin_edit)

    def _begin_edit(self, proposal: _Proposal) -> None:
        if proposal.plan.moved or proposal.plan.uneditable:
            self._confirm(proposal)  # It says why, and offers what does work.
        elif selection := self.inspector.selection:
            self._edit(proposal, selection.path)
        else:
            self._choose_field(proposal)

    @command(
        "fork.rerun",
        "R",
        "rerun the step",
        "Run this step, or the one that failed, again on the code as it is now",
        needs=RERUN,
        when=has_step,
    )
    def rerun(self) -> None:
        if (step := self.view.step) is None:
            return
        # A step that failed stored no checkpoint, so the one that is shown is already the one before it.
        failed = self.view.at_end and self.view.failure is not None
        start = step.entry.parent_id if step.nodes and not failed else None
        self._propose(start or step.id, self._confirm_rerun)

    def _propose(self, checkpoint_id: str, then: Callable[[_Proposal], None]) -> None:
        def propose(plan: ForkPlan) -> None:
            then(_Proposal(plan, fork_reuse(plan, Policy(rerun=self.view.marked)), "Fork at"))

        if self.command_rerun.is_needed:
            self.command_rerun.run(Policy(rerun=self.view.marked), checkpoint_id)
        elif self.view.thread_id is not None:
            self.ui.wait_for(self.state.plan_fork(checkpoint_id), propose)

    def _confirm_rerun(self, proposal: _Proposal) -> None:
        nodes = one_line(node_list(proposal.plan.step.next), 40)
        proposal = replace(proposal, plan=proposal.plan.rerouted)
        self._confirm(replace(proposal, title=f"Rerun {nodes} from", verb="Rerun") if nodes else proposal)

    def _confirm(self, proposal: _Proposal) -> None:
        title, remarks = f"{proposal.title} {_name(proposal.plan.step)}", [*_remarks(proposal, self.view)]
        dialog = fork_dialog(title, remarks, self._choices(proposal), proposal.plan, self.view, self.typeahead)
        self.ui.ask(dialog, partial(self._decide, proposal))

    def _choices(self, proposal: _Proposal) -> dict[Decision, str]:
        step, verb = proposal.plan.step, "Store the edit" if proposal.edits else proposal.verb
        choices: dict[Decision, str] = {"run": f"{verb}, and run on", "step": f"{verb}, one step at a time"}
        if proposal.reuse.forecast.reused:
            choices["afresh"] = f"{verb}, and make every call afresh"
        if not proposal.edits and (deciders := proposal.plan.commanders):
            choices["back"] = f"Go back to {one_line(node_list(deciders), 30)}, whose Command chose this route…"
        if Ability.EDIT in self.view.abilities and not proposal.plan.uneditable:
            choices["edit"] = "Edit more…" if proposal.edits else "Edit the state first…"
        if not proposal.edits and (asked := self._last_question(step)):
            nodes = one_line(node_list(task.node for task in asked.tasks if task.interrupted), 30)
            answers = [answer for task in step.checkpoint.tasks for answer in task.answers]
            told = f" (it was told {headline(answers[0], 30)})" if answers else ""
            choices["answer"] = (
                f"Answer {nodes} again{told}"
                if asked.id == step.id
                else f"Go back to step {asked.step:,}, and answer {nodes} again…"
            )
        return choices

    def _last_question(self, step: Step) -> Entry | None:
        """The latest checkpoint, up to this one, from which a node asked something."""
        earlier = (each.entry for each in reversed(self.view.line) if each.entry.id <= step.id)
        level = (entry for entry in earlier if entry.ns in ("", step.entry.ns))
        return next((entry for entry in level if any(task.interrupted for task in entry.tasks)), None)

    def _decide(self, proposal: _Proposal, decision: Decision) -> None:
        step = proposal.plan.step
        if decision == "edit":
            self._choose_field(proposal)
        elif decision == "answer" and (asked := self._last_question(step)) and asked.id != step.id:
            self._propose(asked.id, self._confirm)
        elif decision == "write":
            self._confirm(replace(proposal, plan=proposal.plan.in_place))
        elif decision == "back":
            self._propose(proposal.plan.produced_from or step.id, self._confirm_rerun)
        else:
            # A replay asks its questions anew. To resume with another answer would silently reuse the first.
            plan = proposal.edited()
            if plan.reusable.calls and decision != "afresh":
                plan = plan.reusing(proposal.reuse.policy)
            self.control.fork(plan, stepping=decision == "step")

    def _choose_field(self, proposal: _Proposal) -> None:
        step = proposal.plan.step
        values = dict.fromkeys(self._channels(step), ABSENT) | dict(step.values)
        values |= {change.channel: change.after for each in proposal.edits.values() for change in each.changes}
        dialog = FieldsDialog(f"Edit which field of {_name(step)}?", values)
        self.ui.ask(dialog, partial(self._edit, proposal), partial(self._back_to, proposal))

    def _edit(self, proposal: _Proposal, path: Path) -> None:
        step, channel = proposal.plan.step, path[0]
        drafts = drafts_for(step.values.get(channel, ABSENT), path, self._channels(step).get(channel))
        # A fork takes one write to a channel, so a second edit of it starts from what the first one made.
        if (earlier := proposal.edits.get(channel)) and earlier.changes:
            drafts = drafts_for(earlier.changes[0].after, path, self._channels(step).get(channel))
            drafts = [draft for draft in drafts if draft.mode in ("replace", "overwrite")]
        elif self._unstored and self._unstored[0] == (step.id, path):
            drafts = [self._unstored[1], *(draft for draft in drafts if draft.mode != self._unstored[1].mode)]

        def closed(checked: CheckedEdit | None) -> None:
            self._unstored = ((step.id, path), checked.draft) if checked and not earlier else None
            self._back_to(replace(proposal, edits={**proposal.edits, channel: checked}) if checked else proposal)

        dialog = EditDialog(
            f"Edit {path_text(path)} at {_name(step)}",
            drafts,
            lambda edit: self.state.preview_edit(proposal.plan.thread_id, proposal.edited(edit).fork),
        )
        self.ui.ask(dialog, closed, partial(closed, None))

    def _back_to(self, proposal: _Proposal) -> None:
        if proposal.edits:
            self._confirm(proposal)

    def _channels(self, step: Step) -> Mapping[str, ChannelInfo]:
        """Those of the code that will take the edit, which may be newer than the code that ran the step."""
        graph = self.view.graph.at(step.entry.namespace) if self.view.graph else None
        return (graph.channels if graph else None) or {}


def _name(step: Step) -> str:
    return f"step {step.entry.step:,} · {full_label(step.entry, step.nodes)}"


def _remarks(proposal: _Proposal, view: View) -> Iterator[ForkRemark | Reuse]:
    plan = proposal.plan
    if plan.moved:
        yield ForkRemark("↑", plan.moved, INFO)
    if plan.step.next:
        yield proposal.reuse
    else:
        yield ForkRemark(
            "!", "Nothing runs after this step, unless an edit or a new router changes its route.", WARNING
        )
    if earlier := view.marked - {each.call.id for each in plan.reusable.calls}:
        yield ForkRemark(
            "⚑", f"Not made, as they do not follow this step: {plural(len(earlier), 'marked call')}.", WARNING
        )
    for channel, checked in proposal.edits.items():
        yield ForkRemark("✎", " ".join([one_line(channel, 60), *map(_effect, checked.changes)]), GOOD)
    if proposal.edits:
        authors = node_list(plan.fork.authors)
        yield ForkRemark("·", f"An edit counts as a write by {authors}, so it may change what runs next.", "")
    elif plan.routers and plan.fork.routing is not None:
        yield ForkRemark("·", f"If the router after {node_list(plan.routers)} has changed, it decides again.", "")
    if plan.uneditable:
        yield ForkRemark("·", plan.uneditable, MUTED)
    if code := _which_code(view.loading):
        yield ForkRemark("↻", code, INFO)
    yield from closing_remarks(view, branches=plan.step.id != view.leaf.id)


def _effect(change: Change) -> str:
    words = summary(change)
    return words if "→" in words else f"{words}: {preview(change.before, 30)} → {preview(change.after, 30)}"


def _which_code(loading: Loading) -> str:
    if loading.stale:
        return "The source has changed, and is reloaded first."
    return "The last reload failed, so this runs the old code." if loading.state == "failed" else ""
