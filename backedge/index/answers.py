"""What a thread's runs gave their caller: an answer in words, and the values that its nodes wrote."""

from backedge.index.said import gained
from backedge.model import ABSENT, END, START, Message, Step, Unknown, Value
from backedge.model.conventions import PREVIOUS, STRUCTURED_RESPONSE
from backedge.model.messages import as_message, as_text, is_conversation, is_message


class Answers:
    """Collects the answer of each run on a branch, from its steps in order."""

    def __init__(self) -> None:
        self.earlier: list[str] = []
        """The answer of each run but the last."""
        self.written: dict[str, Value] = {}
        """The last value that a node gave each key, beside messages."""
        self._run: _Run | None = None

    def read(self, step: Step) -> None:
        if step.entry.ns:
            return
        if step.entry.kind == "input" and self._run:
            self.earlier.append(self._run.answer(is_finished=True))
            self._run = None
        if step.entry.kind == "input" or step.nodes == (START,):
            return
        changes = [each for each in step.changes if each.channel != PREVIOUS]
        messages = [message for change in changes for message in map(as_message, gained(change)) if message]
        written = {each.channel: each.after for each in changes if _is_a_value(each.after)}
        self.written |= written
        self._run = self._run or _Run()
        self._run.add(messages, written)

    def last(self, *, is_finished: bool) -> str:
        return self._run.answer(is_finished=is_finished) if self._run else ""


class _Run:
    """What one run has put out so far that could be its answer."""

    def __init__(self) -> None:
        self._reply = self._text = self._structured = ""
        self._last_message: Message | None = None
        self._last_written: dict[str, Value] = {}

    def add(self, messages: list[Message], written: dict[str, Value]) -> None:
        replies = [each.text for each in messages if each.role == "ai"]
        if reply := next(filter(None, reversed(replies)), ""):
            self._reply, self._structured = reply, ""
        if written.get(STRUCTURED_RESPONSE) is not None:
            self._structured = as_text(written[STRUCTURED_RESPONSE])
        if END in written:  # An entrypoint's result.
            self._text = as_text(written[END])
        elif not replies:  # A text beside a reply only labels it, as a sender's name does.
            self._text = max((each for each in written.values() if isinstance(each, str)), key=len, default=self._text)
        self._last_message = messages[-1] if messages else self._last_message
        self._last_written = written or self._last_written

    def answer(self, *, is_finished: bool) -> str:
        last = self._last_message
        if self._structured or not is_finished:
            return self._structured or self._reply
        if last is None:
            return self._text or (as_text(self._last_written) if self._last_written else "")
        if last.role == "tool":
            return max(self._text, last.text, key=len)
        return self._reply or self._text or last.text


def _is_a_value(value: Value) -> bool:
    return not (value is ABSENT or isinstance(value, Unknown) or is_conversation(value) or is_message(value))
