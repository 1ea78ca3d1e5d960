"""What the scripted model says in each example. Keyword rules stand in for a model; the graphs know nothing of them."""

import json
import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage

from backedge.examples import team as team_prompts
from backedge.examples.research import COORDINATE
from backedge.examples.scripted import ScriptedReply, call
from backedge.examples.triage import CLASSIFY

Messages = Sequence[BaseMessage]


def support(messages: Messages) -> ScriptedReply:
    asked, results = _turn(messages)
    known = messages[0].text.rpartition("Known preferences: ")[2]
    if results:
        last = results[-1]
        order = _json(last)
        if "total" not in order:
            return f"I am sorry. {last.text}" if last.status == "error" else last.text
        if _mentions(asked, "refund|money back|return"):
            return [call("refund_order", order_id=order["order_id"])]
        return f"Order {order['order_id']} ({order['item']}, ${order['total']}) is {order['status']}."
    if channel := re.search(r"\b(?:by|prefer|via) (email|phone|text|post)\b", asked.lower()):
        return [call("save_preference", topic="contact", choice=channel[1])]
    if _mentions(asked, "prefer|contact|reach"):
        return f"Your saved preference: {known.removeprefix('contact: ')}."
    # "Refund it" means the order that the customer named last.
    scope = messages if _mentions(asked, r"refund|return|money|order|where|it\b") else messages[-1:]
    named = re.findall(r"\bA-\d+", " ".join(each.text for each in scope if each.type == "human").upper())
    if named:
        return [call("look_up_order", order_id=named[-1])]
    return "I can look up or refund an order, and note how to contact you. Which order is it? Try A-1001."


def investigator(messages: Messages) -> ScriptedReply:
    asked, results = _turn(messages)
    if not results:
        numbers = dict.fromkeys(re.findall(r"(?:#|issue )(\d{1,9})", asked.lower()))
        return [call("read_issue", number=int(each)) for each in numbers] or [call("search_issues", query=asked)]
    last = results[-1]
    if last.name == "search_issues" and (hits := re.findall(r'"number": (\d+)', last.text)):
        return [call("read_issue", number=int(hits[0]))]
    if other := _json(last).get("see"):
        return [call("read_issue", number=other)]  # It never notices a circle: that is what budgets are for.
    issues = [issue for issue in map(_json, results) if "cause" in issue]
    if last.name != "search_docs":
        return [call("search_docs", query=issues[-1]["title"] if issues else asked)]
    findings = [f"Issue {each['number']} ({each['status']}): {each['title']}. {each['cause']}" for each in issues]
    problems = [_json(each).get("message", each.text) for each in results if each.status == "error"]
    remedy = [] if last.status == "error" else [f"The docs say: {last.text}"]
    return " ".join([*(findings or ["I found no cause."]), *problems, *remedy])


def triage(messages: Messages) -> ScriptedReply:
    if messages[0].text != CLASSIFY:
        if "billing" in messages[0].text:
            return "Thank you for telling us. Any wrong charge is refunded within 5 days; invoices are under Account."
        return "Sorry about that. Please update the app, and if it happens again, send us the log under Help."
    ticket, _ = _turn(messages)
    if "{" in ticket:
        return "That looks like a configuration file. Would you like me to explain it?"
    billing, technical = "charge|invoice|bill|refund|pay|price", "crash|error|bug|slow|log ?in|sync|down|fail"
    label = {
        "category": "billing"
        if _mentions(ticket, billing)
        else "technical"
        if _mentions(ticket, technical)
        else "other",
        "urgent": _mentions(ticket, "urgent|lawyer|outage|emergency"),
        "summary": ticket[:60],
    }
    text = json.dumps(label, ensure_ascii=False)
    # Like many a small model, it forgets to escape quotes until it is told.
    return text if messages[-1].name == "validator" else text.replace('\\"', '"')


def fanout(messages: Messages) -> ScriptedReply:
    verdict, *reasons = messages[-1].text.splitlines()
    return f"{verdict}. The sources say: {'; '.join(reason.replace(':', ',', 1) for reason in reasons)}."


def team(messages: Messages) -> ScriptedReply:
    role = messages[0].text
    facts: dict[str, str] = dict(re.findall(r"^(\w+): (.*)", messages[-1].text, re.MULTILINE))
    if role == team_prompts.SUPERVISE:
        if facts["draft"] != "none":
            return "done"
        return "researcher" if facts["notes"] == "none" and not _mentions(facts["task"], "thank|welcome") else "writer"
    if role == team_prompts.TAKE_NOTES:
        return facts["pages"]
    if role == team_prompts.WRITE:
        body = "Thank you for syncing with us." if facts["notes"] == "none" else facts["notes"]
        return f"{body} Write to us if you need more help."
    return facts["draft"].rpartition(". ")[0] + "." if ". " in facts["draft"] else facts["draft"]


def research(messages: Messages) -> ScriptedReply:
    asked, results = _turn(messages)
    if messages[0].text != COORDINATE:
        return results[-1].text.partition(". ")[0].rstrip(".") + "." if results else [call("look_up", topic=asked)]
    if results:
        return " ".join(each.text for each in results)
    subject = re.split(r"[.?]", re.sub(r"(?i)^(explain|compare|tell me about)\s+", "", asked))[0]
    topics = [topic.strip() for topic in re.split(r",| and ", subject) if topic.strip()]
    return [call("research", topic=topic) for topic in topics] or "Which topics shall I have researched?"


def _turn(messages: Messages) -> tuple[str, list[ToolMessage]]:
    """What the user said last, and the tool results since then."""
    results: list[ToolMessage] = []
    for message in reversed(messages):
        if isinstance(message, HumanMessage) and message.name != "validator":
            return message.text, results
        if isinstance(message, ToolMessage):
            results.insert(0, message)
    return "", results


def _mentions(text: str, words: str) -> bool:
    return re.search(rf"\b(?:{words})", text, re.IGNORECASE) is not None


def _json(result: ToolMessage) -> dict[str, Any]:
    try:
        data = json.loads(result.text)
    except ValueError:
        return {}
    return data if isinstance(data, dict) else {}
