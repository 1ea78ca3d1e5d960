"""How the examples present themselves. The screen's process imports this, so it stays free of LangGraph."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from backedge.model.messages import as_message
from backedge.project.showcase import Choice, Outcome, Passage, Review, Sample, Setting, Settings, Showcase

State = Mapping[str, Any]
_VERDICT_TONES: dict[str, Literal["good", "bad"]] = {"safe": "good", "unsafe": "bad"}


def _badge(settings: Settings) -> str | None:
    return None if settings.get("model") else "scripted model"


def _chat(*turns: str) -> dict[str, Any]:
    roles = ("user", "assistant")
    return {"messages": [{"role": roles[index % 2], "content": text} for index, text in enumerate(turns)]}


def _link(text: str) -> dict[str, str]:
    domain = re.search(r"[\w-]+(?:\.[\w-]+)+", text)
    return {"domain": (domain[0] if domain else text.strip()).lower()}


def _task(text: str) -> dict[str, str]:
    return {"task": text}


def _samples(
    from_text: Callable[[str], Any], whys: Mapping[str, str], *more: Sample
) -> Callable[[Settings], Sequence[Sample]]:
    samples = (*(Sample(text, from_text(text), why) for text, why in whys.items()), *more)
    return lambda _: samples


def _final_reply(state: State) -> str | None:
    messages = state.get("messages")
    last = as_message(messages[-1]) if isinstance(messages, list) and messages else None
    return last.text if last and last.role == "ai" and not last.tool_calls else None


def _support_outcome(state: State) -> Outcome | None:
    reply = _final_reply(state)
    return None if reply is None else Outcome("replied", "good", reply)


def _refund_review(value: object) -> Review | None:
    if not isinstance(value, Mapping) or "refunds" not in value:
        return None
    return Review(
        title="Approve this refund?",
        facts=tuple((o["order_id"], f"${o['total']} for a {o['item']}, {o['status']}") for o in value["refunds"]),
        passages=(),
        choices=(
            Choice("a", "Approve", lambda _: "approve"),
            Choice("v", "Veto", lambda _: "no reason was given."),
            Choice("e", "Veto with a reason", lambda reason: f'"{reason}"', asks="Reason"),
        ),
    )


SUPPORT = Showcase(
    name="support",
    summary="A tool loop with memory, in which a refund above $200 waits for approval.",
    factory="backedge.examples.factories:create_support",
    samples=_samples(
        _chat,
        {
            "Please refund order A-1002": "$480, so it waits for your approval.",
            "Please refund order A-1001": "$45, so it needs no approval.",
            "Where is order A-1003?": 'One look-up. Then say "refund it" in the same thread.',
            "Where is order A-9999?": "The tool's error goes back to the model.",
            "Please contact me by email": "Writes to the store.",
            "How will you contact me?": "Reads the store, which outlives threads.",
        },
    ),
    from_text=_chat,
    prompt="Write to the shop",
    outcome=_support_outcome,
    review=_refund_review,
    badge=_badge,
)


def _investigator_outcome(state: State) -> Outcome | None:
    if (reply := _final_reply(state)) is None:
        return None
    limit = state.get("stopped_by")
    return Outcome(f"limit on {limit} reached", "neutral", reply) if limit else Outcome("answered", "good", reply)


INVESTIGATOR = Showcase(
    name="investigator",
    summary="A tool loop over issues and docs, with budgets for steps, errors, tokens and seconds.",
    factory="backedge.examples.factories:create_investigator",
    samples=_samples(
        _chat,
        {
            "Why does my large video stall?": "Follows a duplicate to its cause, then reads the docs.",
            "Why does sync drain the battery?": "Two issues point at each other, until the steps run out.",
            "Why do shared links leak names?": "A forbidden issue: it recovers from one typed error.",
            "Compare #106, #404 and #500": "Three parallel calls fail, which spends the error budget.",
        },
    ),
    from_text=_chat,
    prompt="Describe a problem",
    settings=(
        Setting("steps", "Steps", 6, "Model calls for one question.", minimum=1),
        Setting("errors", "Errors", 3, "Failed tool calls before it gives up.", minimum=1),
        Setting("tokens", "Tokens", 8000, "Tokens for one question, in and out.", minimum=1),
        Setting("seconds", "Seconds", 120.0, "Time in the model and tools. A pause does not count.", minimum=0.001),
        Setting("input_price", "Input price", 1.0, "Dollars for a million tokens. The default is made up.", minimum=0),
        Setting("output_price", "Output price", 4.0, "The same, for output tokens.", minimum=0),
        Setting("create_agent", "create_agent", False, "Build it with LangChain's create_agent and middleware."),
    ),
    outcome=_investigator_outcome,
    badge=_badge,
)


def _triage_outcome(state: State) -> Outcome | None:
    reply, handler = _final_reply(state), state.get("handled_by")
    return Outcome(f"answered by {handler}", "good", reply) if reply is not None and handler else None


def _escalation_review(value: object) -> Review | None:
    if not isinstance(value, Mapping) or not {"ticket", "why"} <= value.keys():
        return None
    return Review(
        title="This ticket needs a person",
        facts=(("Why", value["why"]),),
        passages=(Passage("Ticket", value["ticket"]),),
        choices=(
            Choice("a", "Acknowledge", lambda _: "We have your ticket, and will write to you today."),
            Choice("e", "Write a reply", str, asks="Reply"),
        ),
    )


_EARLIER_TURNS = [text for n in range(1, 11) for text in (f"Please send invoice {n}.", f"Invoice {n} is on its way.")]

TRIAGE = Showcase(
    name="triage",
    summary="Routes a ticket, repairs malformed JSON in a bounded loop, and escalates to a person.",
    factory="backedge.examples.factories:create_triage",
    samples=_samples(
        _chat,
        {
            'The app crashes with "disk full"': "The quotes break the model's JSON, and one repair mends it.",
            "I was charged twice": "Straight to the billing desk.",
            "Urgent: we have an outage": "Escalates to you.",
            "Is {retries: 0} right?": "The JSON never comes, so the loop gives up and escalates.",
        },
        Sample(
            "A long thread",
            _chat(*_EARLIER_TURNS, "Invoice 10 has the wrong price"),
            "The oldest messages are removed, to keep 20 at most.",
        ),
    ),
    from_text=_chat,
    prompt="Write a ticket",
    settings=(Setting("max_repairs", "Repairs", 2, "How often malformed JSON goes back to the model.", minimum=0),),
    outcome=_triage_outcome,
    review=_escalation_review,
    badge=_badge,
)


def _fanout_outcome(state: State) -> Outcome | None:
    # A thread's next domain arrives one step before the last one's verdict is cleared.
    if not state.get("explanation") or state.get("checked") != state.get("domain"):
        return None
    verdict = str(state.get("verdict"))
    return Outcome(verdict, _VERDICT_TONES.get(verdict, "neutral"), state["explanation"])


FANOUT = Showcase(
    name="fanout",
    summary="Asks three made-up sources at once by Send, for a verdict that survives one being down.",
    factory="backedge.examples.factories:create_fanout",
    samples=_samples(
        _link,
        {
            "Is prize.example safe?": "All three sources warn.",
            "Is bank-login.example safe?": "The registry times out, and the other two decide.",
            "Is startup.example safe?": "The sources disagree.",
            "Is library.example safe?": "Nothing against it. Take two sources down in the settings.",
        },
    ),
    from_text=_link,
    prompt="Name a domain",
    settings=tuple(
        Setting(f"{source}_down", f"{source.title()} down", False, "This source times out on every query.")
        for source in ("blocklist", "registry", "complaints")
    ),
    outcome=_fanout_outcome,
    badge=_badge,
)


def _team_outcome(state: State) -> Outcome | None:
    if not state.get("closed") or state["closed"] != state.get("task"):
        return None
    draft = state.get("draft")
    return Outcome("written", "good", draft) if draft else Outcome("no draft", "bad", "The supervisor ended the task.")


TEAM = Showcase(
    name="team",
    summary="A supervisor over two subgraphs, with a hand-off from the researcher to the writer.",
    factory="backedge.examples.factories:create_team",
    samples=_samples(
        _task,
        {
            "Explain large uploads": "The researcher hands off to the writer, who then shortens the draft.",
            "Thank our customers": "Needs no facts, so it goes straight to the writer.",
            "Explain our prices": "The researcher finds nothing, and reports back to the supervisor.",
        },
    ),
    from_text=_task,
    prompt="Ask for a help note",
    outcome=_team_outcome,
    badge=_badge,
)


RESEARCH = Showcase(
    name="research",
    summary="A coordinator with parallel subagents and middleware. Press u to unfold them.",
    factory="backedge.examples.factories:create_research",
    samples=_samples(
        _chat,
        {
            "Explain large uploads, login loops and shared links": "Three researchers work at once.",
            "Explain large uploads and prices": "One researcher's tool fails, and the tree shows where.",
            "Explain shared links. Reply to me@mail.example": "Middleware hides the address from the model.",
        },
    ),
    from_text=_chat,
    prompt="Name some topics",
    outcome=_support_outcome,
    badge=_badge,
)
