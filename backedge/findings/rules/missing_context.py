import re
from collections.abc import Iterator

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene
from backedge.model import Finding
from backedge.model.observations import NoContext

_ATTRIBUTE = re.compile(r"AttributeError: 'NoneType' object has no attribute '(\w+)'")
_SUBSCRIPT = "TypeError: 'NoneType' object is not subscriptable"
_NAMED = re.compile(r"(\w+)\s*(?::[^=\n]+)?=\s*[\w.()]+\.context\s*$", re.MULTILINE)


@Rule(
    "missing-context",
    Topic.FAILURES,
    what="A run was given no context, and failed as it read `runtime.context`.",
    fix="Pass context=… to invoke() or stream(), on a resume too. A schema's defaults apply only to a context "
    "that is given.",
    not_reported="a failure on any other `None`",
)
def missing_context(scene: Scene) -> Iterator[Finding]:
    failure = scene.failure
    if not (failure and failure.frames and (notes := scene.step.own_noted(NoContext))):
        return
    attribute = _ATTRIBUTE.match(failure.message)
    if not (attribute or failure.message.startswith(_SUBSCRIPT)):
        return
    frame = failure.frames[-1]
    code = "\n".join([frame.source, *(span.text for span in scene.sources(failure.node))])
    names = "|".join([r"\.context", *(rf"\b{name}" for name in _NAMED.findall(code))])
    use = rf"\.{attribute[1]}\b" if attribute else r"\["
    line = "".join(frame.source.splitlines()[frame.line - frame.first_line :][:1]).strip()
    if re.search(f"({names}){use}", line):
        declared = f"The graph's context_schema is {notes[-1].schema}, but this" if notes[-1].schema else "This"
        yield scene.explanation(f"{declared} run was given no context, so runtime.context is None.", [line])
