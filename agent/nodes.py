"""The graph's nodes. Each returns only the fields that it writes."""

from dataclasses import dataclass, replace

from langgraph.types import interrupt

from backedge.agent.parts import CitedAnswer, Parts, Search
from backedge.agent.review import ANSWERS, ReviewRequest, Ruling, UnclearAnswerError, approve_without, parse_answer
from backedge.agent.settings import AgentSettings
from backedge.agent.state import Ending, Grade, State, Turn
from backedge.base.text import plural
from backedge.corpus.evidence import citation, sources_of
from backedge.errors import BackedgeError


@dataclass(frozen=True)
class Nodes:
    parts: Parts
    settings: AgentSettings

    def retrieve(self, state: State) -> State:
        fresh = State() if _is_retry(state) else _new_question(state) | self._reset_warnings(state)
        current = state | fresh
        attempt = current["attempt"] + 1
        docs = self.parts.retrieve(current["query"])
        sources = sources_of(docs)
        return fresh | State(
            attempt=attempt,
            docs=docs,
            sources=sources,
            status="working",
            retrievals=1,
            trace=[f"retrieve {attempt}: “{current['query']}” found {', '.join(sources) or 'nothing'}"],
        )

    def grade(self, state: State) -> State:
        search = replace(_search(state), may_retry=self.settings.may_retry(state["attempt"]))
        grade = self.parts.grade(search, state["docs"])
        update = State(grade=grade, grades=1, trace=[f"grade: {grade['verdict']}, {grade['reason']}"])
        return _recording_fallback(state, update, "grade", grade.get("fallback", ""))

    def rewrite(self, state: State) -> State:
        search = self.parts.rewrite(_search(state), latest_grade(state))
        if search.query == state["query"]:
            update = State(rewrites=1, trace=["rewrite: nothing new to try"])
        else:
            update = State(
                query=search.query,
                replacements=dict(search.replacements),
                status="retrying",
                rewrites=1,
                trace=[f"rewrite: “{search.query}”"],
            )
        return _recording_fallback(state, update, "rewrite", search.fallback)

    def review(self, state: State) -> State:
        decision, query, dropped = _ask_reviewer(state)
        if dropped:
            kept = [passage for index, passage in enumerate(state["docs"]) if index not in dropped]
            note = f"review: {approve_without(dropped)}"
            return State(decision=decision, docs=kept, sources=sources_of(kept), trace=[note])
        if decision != "edit":
            return State(decision=decision, trace=[f"review: {decision}"])
        return State(
            decision=decision,
            wording=query,
            query=query,
            replacements={},
            status="retrying",
            trace=[f"review: edit to “{query}”"],
        )

    def generate(self, state: State) -> State:
        answer = self.parts.generate(state["question"], state["docs"])
        if answer.declined:
            return _end(state, "abstained", answer, "generate: the model found no answer in the evidence")
        update = _end(state, "answered", answer, f"generate: answered from {', '.join(answer.sources)}")
        return _recording_fallback(state, update, "generate", answer.fallback)

    def abstain(self, state: State) -> State:
        attempts, grade = plural(state["attempt"], "attempt"), latest_grade(state)
        text = f"No answer: the evidence was too weak after {attempts} ({grade['reason']}).\n{self.parts.advise(grade)}"
        return _end(state, "abstained", CitedAnswer(text, []), f"abstain: after {attempts}")

    def veto(self, state: State) -> State:
        return _end(state, "vetoed", CitedAnswer("No answer: the reviewer vetoed the evidence.", []), "veto: no answer")

    def _reset_warnings(self, state: State) -> State:
        """Written only when there is something to say or to clear, so that an ordinary run's diffs stay short."""
        warnings = State(fallbacks=[]) if state.get("fallbacks") else State()
        if self.parts.skipped or state.get("skipped"):
            warnings["skipped"] = list(self.parts.skipped)
        return warnings


def latest_grade(state: State) -> Grade:
    grade = state.get("grade")
    if grade is None:
        raise BackedgeError("The state has no grade. Go back to a checkpoint before the grade node.")
    return grade


def _recording_fallback(state: State, update: State, node: str, fallback: str) -> State:
    if not fallback:
        return update
    return update | State(
        fallbacks=[*state.get("fallbacks", []), f"{node}: {fallback}"],
        trace=[f"{node} fell back: {fallback}", *update["trace"]],
    )


def _is_retry(state: State) -> bool:
    # A new question can arrive on a thread that was left in the middle of a loop.
    return state.get("status") == "retrying" and state.get("asked") == state.get("question")


def _new_question(state: State) -> State:
    """Clears what an earlier question on this thread left behind."""
    question = state.get("question")
    if not isinstance(question, str) or not question.strip():
        raise BackedgeError('The agent needs a question, as text that is not blank: {"question": "…"}.')
    return State(
        asked=question,
        wording=question,
        query=question,
        replacements={},
        attempt=0,
        grade=None,
        decision=None,
        answer="",
    )


def _search(state: State) -> Search:
    return Search(state["wording"], state["query"], state["replacements"])


def _ask_reviewer(state: State) -> Ruling:
    """LangGraph runs this again from the top on every resume, so it must do nothing but ask."""
    request = ReviewRequest(
        question=state["question"],
        query=state["query"],
        attempts=state["attempt"],
        grade=latest_grade(state),
        citations=[citation(passage) for passage in state["docs"]],
        evidence=state["docs"],
        answers=list(ANSWERS),
    )
    if fallbacks := state.get("fallbacks"):
        request["fallbacks"] = fallbacks
    while True:
        try:
            return parse_answer(interrupt(request), len(state["docs"]))
        except UnclearAnswerError as error:
            request["problem"] = str(error)


def _end(state: State, status: Ending, answer: CitedAnswer, note: str) -> State:
    turn = Turn(
        question=state["question"], status=status, answer=answer.text, sources=answer.sources, attempts=state["attempt"]
    )
    return State(status=status, answer=answer.text, sources=answer.sources, turns=[turn], trace=[note])
