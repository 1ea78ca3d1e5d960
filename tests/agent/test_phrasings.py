"""The sample questions behave the same however they are put."""

import pytest

from backedge.agent.arms import build_arms
from backedge.agent.assembly import assemble
from backedge.agent.settings import AgentSettings

# The source, the attempts, whether one pass finds that source, and ways to ask.
CASES = [
    ("manual.md", 1, True, [
        "factory reset procedure",
        "What's the factory reset procedure?",
        "How do I do the factory reset procedure?",
        "What is the procedure for a factory reset of the sensor?",
        "Hi, could you please tell me the procedure to factory-reset my device?",
    ]),
    ("faq.md", 1, True, [
        "status ring stay amber",
        "Why is my status ring staying amber?",
        "What does it mean when the status ring stays amber?",
        "The sensor’s status ring stayed amber, what should I do?",
    ]),
    ("api.md", 1, True, [
        "endpoint exports logging buffer",
        "What's the endpoint that exports the logging buffer?",
        "Is there an endpoint for exporting the logging buffer?",
        "Which API endpoint can I use to export the device's logging buffer?",
    ]),
    ("faq.md", 2, False, [
        "light orange connect",
        "The light is orange and it won't connect",
        "Why does the light go orange when connecting?",
        "My sensor's light is orange and it doesn’t connect. Why?",
        "Orange light, cant connect the device",
        "What does an orange light mean when I can't connect?",
        "The light turns orange and I cannot connect",
        "Why is the light stuck on orange and not connecting?",
    ]),
    ("manual.md", 2, False, [
        "wipe device start over",
        "Can I wipe my device and start over?",
        "What's the way to wipe the device so I can start over?",
        "I want to wipe everything on the device and start over from scratch",
        "Wiping the device and starting over",
    ]),
    ("warranty.md", 2, False, [
        "paperwork RMA need",
        "Which paperwork is needed for an RMA?",
        "Do I need any paperwork to get an RMA?",
        "What paperwork do I need to send with an RMA?",
        "What's the paperwork I need to RMA my sensor?",
        "What paperwork does an RMA request need?",
    ]),
    ("networking.md", 2, False, [
        "5GHz supported",
        "Is 5GHz supported?",
        "does it support 5GHz",
        "Does the sensor support 5ghz?",
        "Is 5 GHz supported?",
        "Is 5GHz wifi supported?",
    ]),
    ("installation.md", 2, True, [
        "mount sideways",
        "How do I mount it sideways?",
        "Can I mount the sensor sideways?",
        "Is it OK to mount the device sideways?",
        "Can the unit be mounted sideways?",
        "Is sideways mounting possible?",
        "Can I mount the Tern sideways?",
    ]),
    (None, 2, None, [
        "MTBF",
        "What's the MTBF?",
        "What is the MTBF of this device?",
        "What is the MTBF of the Tern?",
        "Can you tell me the field sensor's MTBF rating?",
    ]),
]  # fmt: skip

OFF_TOPIC = [
    "What is the capital of France?",
    "How do I make orange juice?",
    "What is the speed of light?",
    "Why is the orange light on my car dashboard blinking in traffic?",
    "Is orange a good colour for a wedding dress?",
    "How do I wipe my kitchen table?",
    "How do I wipe my laptop and start over?",
    "How can I start over in a new career?",
    "What paperwork do I need for a passport?",
    "Why do crabs walk sideways?",
    "Which charities has the king supported?",
    "What is the MTBF of a jet engine?",
    "How much light does an orange tree need?",
    "Is yellow light bad for sleep?",
    "Which paperwork and receipts does my accountant need?",
    "What is it?",
]


@pytest.fixture(scope="module")
def arms():
    return build_arms(assemble(AgentSettings()), AgentSettings())


def top_source(result):
    return next(iter(result.answer.sources), None) if result.answer else None


@pytest.mark.parametrize(
    ("question", "source", "attempts", "one_pass_finds_it"),
    [(question, *expected) for *expected, questions in CASES for question in questions],
)
def test_phrasing(arms, question, source, attempts, one_pass_finds_it):
    result = arms["graph"](question)
    assert (top_source(result), result.retrievals) == (source, attempts)
    assert result == arms["loop"](question)
    if source:
        assert (top_source(arms["linear"](question)) == source) == one_pass_finds_it


@pytest.mark.parametrize("question", OFF_TOPIC)
def test_off_topic_questions_are_refused_glossary_words_or_not(arms, question):
    assert arms["graph"](question).answer is None
