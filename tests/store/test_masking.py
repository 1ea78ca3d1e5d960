"""What is recognised as a secret in plain data and in text, and what is left readable."""

from collections import deque

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from backedge.model.masks import masked_like
from backedge.model.packing import pack
from backedge.model.secrets import Secrets
from backedge.model.streams import StreamMask, mask_chunks

RUN = "LEAK4f9Qz7Lm2Xc8Vb1Nn6Kk3Jj5Hh0Gg9Ff7Dd2"
SHAPED = [
    f"{start}{RUN}"
    for start in (
        "sk-",
        "sk-proj-",
        "sk-ant-api03-",
        "lsv2_pt_",
        "AIza",
        "ya29.",
        "ghp_",
        "glpat-",
        "xoxb-",
        "sk_live_",
    )
] + ["AKIA" + "LEAK567890ABCDEF", f"hf_{RUN}", f"eyJ{RUN}.eyJ{RUN}.{RUN}"]
IN_TEXT = [
    *SHAPED,
    *(f'ChatOpenAI(model="m", api_key="{each}")' for each in ("LEAK", SHAPED[0])),
    "login(password='LEAK two words')",
    '{"arguments": "{\\"access_token\\": \\"LEAK-1\\"}"}',
    "host=db user=app password=LEAKpassword",
    "Server=db;Uid=sa;Pwd=LEAKword;",
    "AccountName=a;AccountKey=LEAKazurekey12345==;Endpoint=x",
    "https://example.org/v1?page=2&api_key=LEAK&x=1",
    f"https://example.org/blob?sv=1&sig={RUN}",
    "postgresql://me:LEAKword@db/x",
    f"https://hooks.slack.com/services/T000/B000/{RUN}",
    f"https://discord.com/api/webhooks/1234/{RUN}",
    f"Authorization: Bearer {RUN}",
    f"-----BEGIN RSA PRIVATE KEY-----\n{RUN}\n{RUN}\n-----END RSA PRIVATE KEY-----",
]
IN_DATA = [
    *({name: "LEAK"} for name in ("password", "api_key", "access_token", "pwd", "clientSecret", "X-Api-Key")),
    {"api_keys": ["LEAK-one", "LEAK-two"]},
    {"users": [{"name": "ann", "password": "LEAK-hunter2"}], "said": "it is LEAK-hunter2"},
    {"headers": [["Authorization", f"Basic {RUN}"]]},
    {"token": RUN},
    {"file": f"key: {SHAPED[0]}".encode()},
]
READABLE = [
    "The password is required, and the secret is to reset it. Your token: twelve.",
    "A task-management-system-for-small-teams-2024 and scikit sk-learn-compatible-estimators-list",
    'name = input("Password: ") + state["api_key"]',
    "Client(api_key=api_key, password=settings.password, access_token=load())",
    'headers = {"Authorization": f"Bearer {token}"}',
    "https://example.org/search?q=keys&key=price&token=next and https://example.org:8080/a@b",
    "https://example.org/docs/hooks/getting-started-with-our-webhooks",
    {"price": "12500.00", "token": "ethereum", "secret": "The butler did it", "authorization": "approved"},
    {"cookie": "chocolate chip", "max_tokens": 4096, "pwd": "/home/ann/work", "has_password": "yes", "key": RUN},
    {"logprobs": [{"token": " international"}], "password": "", "required": ["password"]},
    {"channel_versions": {"api_key": "00000000000000000000000000000002.0.5"}},
]


@pytest.mark.parametrize("value", [*IN_TEXT, *IN_DATA], ids=repr)
def test_a_secret_is_masked_in_a_value_and_in_its_bytes_and_only_once(value):
    masked = Secrets().mask(value)
    assert "LEAK" not in repr(masked)
    assert Secrets().decode("msgpack", pack(value)) == masked
    assert Secrets().mask(masked) is masked


@pytest.mark.parametrize("value", READABLE, ids=repr)
def test_ordinary_words_prices_and_code_stay_readable(value):
    secrets, packed = Secrets(), pack(value)
    assert (secrets.mask(value), secrets.count()) == (value, 0)
    assert secrets.mask_packed(packed) is packed


def test_thousands_of_secrets_are_all_masked():
    secrets, texts = Secrets(), [f"short-lived-{number:020}" for number in range(3_000)]
    secrets.learn(("token", each) for each in texts)
    assert set(secrets.mask_text(" ".join(texts)).split(" <")) == {"<masked: token>", "masked: token>"}


@given(st.sampled_from(["correct horse battery", SHAPED[1], SHAPED[6]]), st.integers(1, 30))
def test_a_secret_that_is_streamed_in_pieces_is_masked_whole(secret, size):
    (secrets := Secrets()).add("PASSWORD", "correct horse battery")
    text = f"Use {secret}, I think. It is correct."
    pieces, expected = [text[at : at + size] for at in range(0, len(text), size)], Secrets(secrets).mask_text(text)
    stream, chunks = StreamMask(secrets), [{"message": {"content": each}} for each in pieces]
    shown = "".join(map(stream.feed, pieces)) + stream.flush()
    assert secret[8:12] not in shown
    assert shown.endswith(", I think. It is correct.")
    mask_chunks(chunks, secrets)
    assert secrets.mask_text("".join(each["message"]["content"] for each in chunks)) == expected


def test_a_mask_stands_for_one_word_of_its_twin_and_no_more():
    recorded, found = ["Log in with <masked: password> now."], []
    assert masked_like(recorded, ["Log in with hunter2hunter2 now."], found) == recorded
    assert found == [("password", "hunter2hunter2")]
    assert masked_like(recorded, changed := ["Log in with hunter2hunter2 and pay now."]) == changed


@pytest.mark.parametrize(
    "state",
    [
        {"api_keys": {RUN}},
        {"api_keys": deque([RUN])},
        {"sent": ("Authorization", f"Basic {RUN}")},
        {"headers": [("Authorization", [f"Basic {RUN}"])]},
        {"sent": [(b"x-api-key", RUN.encode())]},
        {"sent": {b"x-api-key": RUN.encode()}},
    ],
)
def test_a_name_reaches_the_secret_in_any_plain_container(state):
    masked = Secrets().mask_packed(JsonPlusSerializer().dumps_typed(state)[1])
    assert b"LEAK" not in masked
    assert b"<masked: " in masked


def test_a_pair_of_fields_names_is_no_header():
    form = {"required": ["password", "username"]}
    assert Secrets().mask(form) is form
