"""How `example:mistakes` presents itself. Light, because the screen's process imports it."""

from backedge.showcase import Sample, Showcase

MISTAKES = {
    "dropped-key": "A node returns `catgory`, and the state calls it `category`.",
    "missing-reducer": "A reply replaces the conversation that it answers.",
    "ignored-reducer": "A note after the reducer in `Annotated` turns the reducer off.",
    "duplicated-items": "A node returns the whole list to a channel that appends.",
    "write-conflict": "Two parallel nodes set the same price.",
    "no-progress": "A retry loop forgets to count its tries.",
    "unknown-route": "A router misspells the node that it wants.",
    "double-route": "A node with a static edge also returns a goto.",
    "stalled-join": "A join waits for a check that was skipped.",
    "mutated-state": "A node appends to the state's own list.",
    "orphan-tool-call": "The model replies again before its tool call has a result.",
    "repeated-on-resume": "A card is charged before the interrupt, and again after it.",
    "state-bloat": "A crawler keeps every page that it reads.",
    "lossy-type": "A tuple is stored, and a list comes back.",
}

SHOWCASE = Showcase(
    name="mistakes",
    summary="Fourteen mistakes that are easy to miss in LangGraph, one for each finding.",
    factory="backedge.examples.mistakes:build",
    samples=lambda _: [Sample(code, {"mistake": code}, why) for code, why in MISTAKES.items()],
)
