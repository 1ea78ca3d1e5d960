"""What the loop can do with no model, on documents that the agent has never seen."""

import json

import pytest

DOCUMENTS = {
    "cache.md": "# Cache\n\nEntries expire after their time to live (TTL).",
    "dns.md": "# Records\n\nThe default time to live of a record is one hour.",
    "sso.md": "# Sign-on\n\nSSO (single sign-on) is optional.",
    "okta.md": "# Okta\n\nTo enforce SSO, open the console.",
    "support.md": "# Support\n\nThe Service Level Agreement promises a reply within a day.",
    "theme.md": "# Theme\n\nCustomize the color of the toolbar. The licence covers every theme.",
    "mail.md": "# Mail\n\nJoin the mailing list to receive the newsletter. Forward an email to the helpdesk.",
    "shell.md": "# Shell\n\nEach environment variable is passed to the command. A timeout ends it.",
    "pets.md": "# Travel\n\nA pet may ride in the car. Take a break every hour, and mind the parsing rules.",
    "floats.md": "# Floats\n\nThe sum 0.1 + 0.2 is inexact.",
    "counts.md": "# Counts\n\nCount 0, 1 and 2. Then 0, 1 and 2 again.",
}


@pytest.fixture
def ask(tmp_path, open_thread):
    docs = tmp_path / "docs"
    docs.mkdir()
    for name, text in DOCUMENTS.items():
        (docs / name).write_text(text)

    def ask(question, glossary=None, **settings):
        if glossary:
            (path := tmp_path / "glossary.json").write_text(json.dumps(glossary))
            settings["glossary"] = str(path)
        return open_thread(docs=str(docs), review=False, **settings).ask(question)

    return ask


@pytest.mark.parametrize(
    ("question", "source", "replaced"),
    [
        ("What is an enviroment variable?", "shell.md", {"enviroment": "environment"}),
        ("How do I recieve the newsleter?", "mail.md", {"recieve": "receive", "newsleter": "newsletter"}),
        ("Can I customise the colours?", "theme.md", {"customise": "customize", "colours": "colors"}),
        ("What does the license cover?", "theme.md", {"license": "licence"}),
        ("Is there a mailinglist?", "mail.md", {"mailinglist": "mailing list"}),
        ("Where is the tool bar?", "theme.md", {"tool bar": "toolbar"}),
        ("Can I forward an e-mail?", "mail.md", {"e mail": "email"}),
        ("Does the command time out?", "shell.md", {"time": "timeout"}),
        ("What does the SLA promise?", "support.md", {"sla": "Service Level Agreement"}),
        ("What is a record's ttl?", "dns.md", {"ttl": "time to live"}),
        ("Can the Okta console enforce single sign-on?", "okta.md", {"single sign": "SSO"}),
    ],
)
def test_the_documents_own_words_win_a_second_lap(ask, question, source, replaced):
    state = ask(question, top_k=1)
    assert (state["sources"], state["attempt"], state["grade"]["replaced"]) == ([source], 2, replaced)


@pytest.mark.parametrize(
    "question",
    [
        "Which carpet?",
        "Which bread?",
        "What are the rules for parking on a hill?",
        "What is the SLA of a pizza delivery?",
        "Which colour is a zebra?",
        "Is there a mailinglist for zebra keepers?",
    ],
)
def test_a_rewrite_does_not_turn_a_question_into_another(ask, question):
    assert ask(question)["status"] == "abstained"


def test_a_slip_is_mended_even_where_the_other_terms_would_pass_but_only_if_an_attempt_is_left(ask):
    question = "Which enviroment variable is passed?"
    assert ask(question)["grade"]["missing"] == []
    for settings in ({"max_attempts": 1}, {"rewrite": False}):
        state = ask(question, **settings)
        assert (state["status"], state["grade"]["missing"]) == ("answered", ["enviroment"])


def test_any_entry_of_a_glossarys_list_may_stand_for_the_word(ask):
    state = ask("Can my dog ride along?", {"_comment": 7, "dog": ["hound", "pet"]})
    assert (state["query"], state["sources"], state["grade"]["replaced"]) == (
        "hound pet ride",
        ["pets.md"],
        {"dog": "pet"},
    )


def test_a_list_with_a_stop_word_in_it_is_one_phrase(ask):
    glossary = {"eta": ["time", "of", "arrival"], "expiry": ["time", "to", "live"]}
    assert ask("What is the ETA?", glossary)["status"] == "abstained"
    assert ask("What is the expiry?", glossary)["status"] == "answered"


def test_the_glossary_goes_before_a_guess(ask):
    assert ask("Which colour?", {"colour": "theme"})["replacements"] == {"colour": "theme"}


def test_a_decimal_number_is_one_term(ask):
    assert ask("Why 0.1 + 0.2?")["sources"] == ["floats.md"]


@pytest.mark.parametrize(
    ("question", "advice"),
    [
        ("Can a zebra or a llama ride?", "never use “zebra” or “llama”. If they have other words"),
        ("Does the toolbar expire the helpdesk?", "but not in the passages that matched best"),
        ("What is it?", "Name the thing"),
    ],
)
def test_a_refusal_says_what_was_missing_and_what_would_help(ask, question, advice):
    assert advice in ask(question, top_k=1)["answer"]
