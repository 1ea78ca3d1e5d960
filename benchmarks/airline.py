"""A support agent on `create_agent`, whose model and tools play generated conversations.

    python airline.py chats TURNS    many short conversations, with one run for each turn of the customer
    python airline.py errand TURNS   one run that calls so many tools, one after another
    python airline.py serve          a web server that makes one short run for each request, and prints its port and pid

The sizes are those of tau-bench's airline conversations: a 6 kB prompt, 14 tools, about seven turns in a conversation,
nearly one tool call for each turn, and tool results of about 650 bytes.
"""

import json
import os
import random
import sys
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, HTTPServer

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver

WORDS = ["flight", "seat", "cabin", "refund", "the", "your", "to", "booking", "change", "of", "bag", "please", "fare"]
TOOLS = [f"{verb}_{noun}" for verb in ("get", "update") for noun in WORDS[:4] + WORDS[-3:]]
CALLS_IN_A_TURN = {0: 54, 1: 27, 2: 9, 3: 5, 4: 3, 7: 2}
"""How many turns in a hundred make each number of tool calls."""
RANDOM = random.Random(0)
REPLIES, RESULTS = deque(), deque()


def prose(characters):
    return " ".join(RANDOM.choices(WORDS, k=characters // 6))


def code():
    return f"{RANDOM.getrandbits(24):06X}"


def result():
    flights = [
        {"number": code(), "date": f"2024-05-{RANDOM.randint(10, 28)}", "price": RANDOM.randint(50, 900)}
        | {"remark": prose(60)}
        for _ in range(RANDOM.randint(0, 9))
    ]
    return json.dumps({"reservation_id": code(), "flights": flights})


class Script(BaseChatModel):
    """Gives the next of `REPLIES`."""

    model: str = "gpt-4o"
    _llm_type = "script"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        text, calls = REPLIES.popleft()
        read, written = sum(len(each.content) for each in messages) // 4, len(text) // 4 + 30 * len(calls)
        reply = AIMessage(
            text,
            tool_calls=calls,
            usage_metadata={"input_tokens": read, "output_tokens": written, "total_tokens": read + written},
            response_metadata={"model_name": self.model, "finish_reason": "tool_calls" if calls else "stop"},
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])


def build(checkpointer):
    schema = {"type": "object", "properties": {}}
    tools = [
        StructuredTool(name=name, description=name, args_schema=schema, func=lambda **_: RESULTS.popleft())
        for name in TOOLS
    ]
    return create_agent(Script(), tools, system_prompt=prose(6_200), checkpointer=checkpointer, name="support")


def turn(agent, thread_id, calls):
    """Makes one run, in which the model calls so many tools and then answers."""
    for _ in range(calls):
        arguments = {"reservation_id": code(), "reason": prose(RANDOM.randint(0, 150))}
        REPLIES.append(("", [{"name": RANDOM.choice(TOOLS), "args": arguments, "id": f"call_{code()}"}]))
        RESULTS.append(result())
    REPLIES.append((prose(RANDOM.randint(60, 570)), []))
    config = {"configurable": {"thread_id": thread_id}, "max_concurrency": 1, "metadata": {"customer": thread_id}}
    answer = agent.invoke({"messages": [{"role": "user", "content": prose(RANDOM.randint(30, 170))}]}, config)
    assert not REPLIES
    assert not RESULTS
    return answer["messages"][-1].content


def chats(turns):
    agent = build(InMemorySaver())
    threads = [f"customer-{number}" for number in range(turns) for _ in range(RANDOM.randint(3, 10))]
    for thread_id in threads[:turns]:
        turn(agent, thread_id, *RANDOM.choices([*CALLS_IN_A_TURN], CALLS_IN_A_TURN.values()))


def errand(turns):
    turn(build(InMemorySaver()), "errand", turns)


def serve():
    """The agent has no checkpointer, so the server itself keeps nothing. It ends with its standard input."""
    agent = build(None)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = turn(agent, self.path[1:], 0).encode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(server.server_port, os.getpid(), flush=True)
        sys.stdin.read()
        server.shutdown()


if __name__ == "__main__":
    {"chats": chats, "errand": errand, "serve": serve}[sys.argv[1]](*map(int, sys.argv[2:]))
