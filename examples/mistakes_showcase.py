"""How `example:mistakes` presents itself. Light, because the screen's process imports it."""

from backedge.project.showcase import Sample, Showcase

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
    "repeated-tool-call": "An agent looks up the same missing order again and again.",
    "cut-reply": "A reply meets its token limit in mid-sentence.",
    "invalid-tool-call": "A tool call is not JSON, and the run ends in silence.",
    "swallowed-interrupt": "A broad `except` catches the pause, so nobody is asked.",
    "swallowed-error": "Pricing fails in a subgraph, and the order ships with no price.",
    "early-join": "An order ships once when it is paid, and again when it is packed.",
    "repeated-messages": "The system prompt is appended on every turn.",
    "ignored-reset": "A node writes [] to empty a list that appends.",
    "lost-removal": "A subgraph forgets old messages, and its parent does not.",
    "lost-update": "Two parallel nodes fill in different cities.",
    "misrouted-answer": "Answer the question, and the other one takes your answer.",
    "abandoned-interrupt": "Leave the question open, and give the same thread this input again.",
    "hidden-key": "A type hint hides the tags from the node that reads them.",
    "blocked-loop": "An async node sleeps without awaiting, and its sibling waits.",
}

SHOWCASE = Showcase(
    name="mistakes",
    summary="Mistakes that are easy to miss in LangGraph, each with its finding.",
    factory="backedge.examples.mistakes:build",
    samples=lambda _: [Sample(code, {"mistake": code}, why) for code, why in MISTAKES.items()],
)
