"""Every command, by purpose. Help and completion list them from here, and so import none."""

from typing import NamedTuple


class Listing(NamedTuple):
    source: str
    """Where the command is defined, as `module:name`."""
    summary: str
    arguments: str
    """The arguments of its example."""


DEFAULT = "start"
GROUPS = {
    "Watch a run": {
        "exec": Listing("cli.watch:execute", "Debug any program, full screen.", "-- python app.py"),
        "record": Listing("cli.watch:record", "Record any program, with no screen.", "--out bug.db -- python app.py"),
        "run": Listing("cli.screens:run", "Host a graph, to answer, fork and edit its runs.", "app.py:graph"),
        "trace": Listing(
            "cli.trace:trace", "Run a graph with no screen.", """app.py:graph --input '{"topic": "tides"}'"""
        ),
        "attach": Listing("cli.attach:attach", "Debug the graphs of an Agent Server.", "http://127.0.0.1:2024"),
        "graph": Listing("cli.graph:graph", "Draw a graph.", "app.py:graph"),
    },
    "Find the bad one": {
        "report": Listing("cli.report:report", "Group what goes wrong over many threads.", "runs.db --bad reward=0"),
        "threads": Listing("cli.threads:threads", "List, filter and search threads.", "runs.db --errors --grep refund"),
        "open": Listing("cli.screens:open_database", "Browse a checkpoint database, full screen.", "runs.db"),
    },
    "See why": {
        "show": Listing("cli.show:show", "Say what happened in a thread.", "bug.db"),
        "why": Listing("cli.why:why", "Say where a text or a number came from.", "3,750 bug.db"),
        "history": Listing("cli.history:history", "Print a thread's steps.", "last --last 20"),
        "calls": Listing("cli.calls:calls", "Print its model and tool calls.", "last"),
        "blame": Listing("cli.history:blame", "Print the steps that changed a channel.", "last messages"),
        "diff": Listing("cli.history:diff", "Compare two of its checkpoints.", "last 3fa85f64 9c1d02be"),
    },
    "Check a fix, and keep it as a test": {
        "replay": Listing(
            "cli.replay:replay", "Rerun a recording for free, and say what differs.", "bug.db app.py:graph"
        ),
        "compare": Listing("cli.compare:compare", "Say what changed between two recordings.", "before.db after.db"),
        "export": Listing("cli.export:export", "Write a thread to a file.", "last bug.db"),
    },
    "Set up and tidy": {
        "examples": Listing("cli.examples:examples", "List the bundled graphs.", ""),
        "mcp": Listing("mcp.command:mcp", "Serve a coding agent, by MCP.", "--db runs.db"),
        "completion": Listing("cli.completion:completion", "Print a shell's completion script.", "bash"),
        "prune": Listing("cli.prune:prune", "Delete idle threads.", "--older-than 30d"),
    },
    "The bundled agent": {
        DEFAULT: Listing("agent.asking:start", "Open it, full screen.", "--docs handbook"),
        "ask": Listing("agent.asking:ask", "Get one answer.", '"What does the orange light mean?"'),
        "eval": Listing("agent.commands:evaluate", "Score it on a set of questions.", "--fail-under 80%"),
        "spread": Listing(
            "agent.commands:spread", "See how steady its graders are.", '"What does the orange light mean?" --runs 5'
        ),
        "stats": Listing("agent.commands:stats", "Give its abstain, veto and retry rates.", "--by week"),
        "measure": Listing("agent.commands:measure", "Weigh the graph against a plain loop.", ""),
    },
}
COMMANDS = {name: listing for group in GROUPS.values() for name, listing in group.items()}


def example(name: str) -> str:
    return f"backedge {name} {COMMANDS[name].arguments}".rstrip()
