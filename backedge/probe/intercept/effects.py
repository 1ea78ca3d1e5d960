"""Decides whether a connection that a task opens in a replay may go out."""

from backedge.model.notes import new_id
from backedge.probe.intercept.exchange import Exchange
from backedge.probe.run.scopes import current_scope, is_going_out


def allows(target: str) -> bool:
    """Says whether a run lets a connection through. Backedge is asked about one from a task, and may stop the run."""
    if is_going_out():
        return True
    scope = current_scope()
    if not (scope and (asker := scope.task.run.asker) and asker.asking.offline):
        return False
    exchange = Exchange(scope.start_call(new_id(), "http", f"connection to {target}", {}))
    del scope.task.calls[exchange.call]  # It is only asked about, and never noted.
    exchange.call.must_run("only calls through LangChain and HTTP clients are recorded")
    exchange.recorded()
    return True
