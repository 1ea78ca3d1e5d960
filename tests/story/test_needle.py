"""Text is found in any case and spacing, and a number however it is formatted."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backedge.story.needle import Needle

SAME = [
    "41000",
    "41,000",
    "41 000",
    "41\u202f000",
    "41_000",
    "41'000",
    "41000.0",
    "41,000.00",
    "41.000,00",
    "4.1e4",
    "41k",
]


@pytest.mark.parametrize("wanted", [*SAME, "$41,000", "41 thousand"])
def test_a_number_is_found_however_it_is_formatted(wanted):
    for spelled in [*SAME, "41.000"]:
        found = Needle(wanted).find(f"We hold {spelled} pallets.")
        assert found.text[found.start : found.end] == spelled


@pytest.mark.parametrize(
    ("wanted", "text"),
    [
        ("41.67", "mean: 41.666666"),
        ("1.23M", "1,234,567"),
        ("12.5%", '{"rate": 0.125}'),
        ("0.125", "up 12.5 %"),
        ("12.5", "12,5 €"),
        ("123456", "₹1,23,456"),
        ("5,400", "INR5400"),
        ("USD5400", "$5,400"),
        ("5400", "Rs5,400"),
        ("200", "[1,200,3]"),
        ("120", "south,41,120"),
        ("345", "12 345"),
        ("-7", "owes -$7"),
        ("7", "-7"),
        ("2", "Book Two seats"),
        ("12", "order-12 weighs 3kg"),
        ("3", "order-12 weighs 3kg"),
        ("2024", "2024-05-12"),
        ("2024-05-12", "on 2024-05-12."),
        ("10:30", "at 10:30"),
        ("1.2.3", "version 1.2.3"),
        ("South holds 41,000 pallets", "south\n holds **41000** pallets"),
        ("AB-1234", '{"ab-1234": 1}'),
        ("Zürich 😀", '"Z\\u00fcrich\\n\\ud83d\\ude00"'),
        ("C:\\new", "in C:\\new"),
        ("(a+b)*", "x(a+b)*y"),
        ("東京", "明日は東京へ"),
    ],
)
def test_what_is_found(wanted, text):
    assert Needle(wanted).find(text)


@pytest.mark.parametrize(
    ("wanted", "text"),
    [
        *(
            ("41000", text)
            for text in ["141000", "410000", "41000.5", "0.41000", "41,000,000", "a41000", "41", "4,100"]
        ),
        ("41", "41,000"),
        ("41", "41 000"),
        ("41", "41.4"),
        ("170", "flight HAT170"),
        ("-7", "7"),
        ("12", "2024-05-12 12:30"),
        ("4321", "0f8fad5b-4321-469f-a165-70867728950e"),
        ("oak", "cloak"),
        ("holds 41 pallets", "holds 410 pallets"),
        ("7", "9" * 10_000),
    ],
)
def test_what_is_not(wanted, text):
    assert not Needle(wanted).find(text)


@settings(max_examples=300, derandomize=True, database=None)
@given(st.text('0123456789.,-: %$ekKM_*`a\\"', min_size=1, max_size=12).filter(str.strip))
def test_any_text_is_found_in_itself(text):
    assert Needle(text).find(text)
