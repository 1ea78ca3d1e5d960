"""Says what a fork will reuse and which tools it will run, and switches a tool from the one to the other."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from backedge.model import Call
from backedge.model.verdicts import OF_THE_CODE, PYTHON
from backedge.replays.branching import Reusable
from backedge.replays.policy import ASKED_FOR, Policy


class ToolForecast(NamedTuple):
    """What will become of one tool's recorded calls, if they are made as before."""

    name: str
    calls: int
    fate: Literal["runs", "may run", "unchanged", "kept"]
    """It `may run` where it is not known whether it has changed."""
    runs: int = 0
    """How many of the calls run."""
    why: str = ""
    can_switch: bool = True


@dataclass(frozen=True)
class Forecast:
    """What a fork will do, if no request has changed."""

    reused: Counter[str]
    """The number of reused calls of each kind."""
    tokens: int
    made: Counter[tuple[str, str]]
    """The number of calls other than tools' that are made in any case, by name and reason."""
    tools: tuple[ToolForecast, ...]


def forecast(reusable: Reusable, policy: Policy) -> Forecast:
    """A call inside a reused tool is not reached, and so counts as reused."""
    tape, reused, made, tokens = reusable.tape(policy), Counter[str](), Counter[tuple[str, str]](), 0
    answered, tools = set(policy.replacements), defaultdict[str, list[tuple[Call, str]]](list)
    for each in (each for each in reusable.calls if each.call.id not in policy.replacements):
        call, why = each.call, ""
        if answered.isdisjoint(call.replay.within):
            why = ASKED_FOR if tape.is_asked_for(each) else _why_it_runs(call, policy)
            if call.kind == "tool":
                tools[call.name].append((call, why))
        if not why:
            answered.add(call.id)
            reused[call.kind] += 1
            tokens += call.tokens.total
        elif call.kind not in ("tool", "store"):
            made[call.name, why] += 1
    return Forecast(reused, tokens, made, tuple(_of_tool(name, calls, policy) for name, calls in tools.items()))


def switched(reusable: Reusable, policy: Policy, name: str) -> Policy:
    """Returns a policy under which a tool that would or might run is reused, and a reused one runs."""

    def fate(under: Policy) -> str:
        return next(each.fate for each in forecast(reusable, under).tools if each.name == name)

    ids = {each.call.id for each in reusable.calls if (each.call.kind, each.call.name) == ("tool", name)}
    if fate(policy) in ("runs", "may run"):
        return replace(policy, kept=policy.kept | {name}, rerun=policy.rerun - ids)
    policy = replace(policy, kept=policy.kept - {name})
    return policy if fate(policy) == "runs" else replace(policy, rerun=policy.rerun | ids)


def changes_to_tools(reusable: Reusable, bases: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """Says how each tool that now has one of these bases has changed, as `Policy.checked` does.

    A node may change what a tool holds, so it is unchanged if any of its calls was recorded with that basis.
    """
    changes: dict[str, str] = {}
    for call in (each.call for each in reusable.calls if each.call.kind == "tool" and each.call.name in bases):
        of_code = {key: digest for key, digest in call.replay.basis.items() if key in OF_THE_CODE}
        if changes.get(call.name) != "":
            changes[call.name] = Policy().what_changed(call.with_replay(basis=of_code), bases[call.name])
    return changes


def _why_it_runs(call: Call, policy: Policy) -> str:
    basis = call.replay.basis
    # Without the tool's new basis, all that is known is whether the recorded one can be compared with any.
    return policy.why_not_reusable(call) or policy.what_changed(call, basis if PYTHON in basis else {PYTHON: "any"})


def _of_tool(name: str, calls: Sequence[tuple[Call, str]], policy: Policy) -> ToolForecast:
    if not (reasons := [why for _, why in calls if why]):
        fate: Literal["kept", "unchanged", "may run"]
        fate = "kept" if name in policy.kept else "unchanged" if name in policy.checked else "may run"
        return ToolForecast(name, len(calls), fate)
    keeping = replace(policy, kept=frozenset([name]))
    can_keep = not any(
        keeping.why_not_reusable(call) or not policy.rerun.isdisjoint(call.replay.within) for call, _ in calls
    )
    return ToolForecast(name, len(calls), "runs", len(reasons), reasons[0], can_keep)
