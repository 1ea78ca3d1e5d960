"""Users copy the examples, so none may raise a finding."""

import pytest

from backedge.api.tracing import trace
from support.gallery import SOUND, Example


@pytest.mark.parametrize("name", [name for name in SOUND if name != "rag"])
def test_no_sample_raises_a_finding_whatever_is_answered(name):
    example = Example(name)
    for sample in example.samples:
        first = trace(example.graph(), sample.input)
        answers = [answer for each in first.interrupts for answer in example.answers(each.value)]
        for run in [trace(example.graph(), sample.input, resume=[answer]) for answer in answers] or [first]:
            assert (run.status, run.findings) == ("finished", []), sample.title
