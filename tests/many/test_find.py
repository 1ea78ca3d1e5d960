"""Summaries, the filters of `threads`, and the index behind them."""

import os
import shutil
import stat
from contextlib import closing
from itertools import islice
from pathlib import Path

import pytest
from genai_prices import Usage, calc_price

from backedge.base.progress import progress_to
from backedge.history.prices import cost_of
from backedge.index import workers
from backedge.index.summary import Criteria
from backedge.index.threads import ThreadIndex
from backedge.model import Call
from backedge.model.notes import TokenCounts
from backedge.service.surveys import find_threads
from backedge.sources.address import open_database
from support.cli import backedge, json_lines, refusal
from support.databases import execute, files_holding, put_aged, stock_saver
from support.shop import AGENT, converse, fill_shop

KEY = "sk-ant-api03-" + "Qx7Lm2Zp9Rt4" * 7


def ids(db, *options):
    return [each["thread_id"] for each in json_lines("threads", db, *options)]


def threads_read(db):
    told = []
    with closing(open_database(str(db))) as source, progress_to(lambda work: told.extend(work[:1])):
        find_threads(source)
    return told[0].total if told else 0


def test_a_summary_says_what_came_of_a_thread(shop):
    (found,) = json_lines("threads", shop, "--id", "hello")
    assert (found["input"], found["answer"]) == ("hi", 'Done: {"error": {"message": "no such parcel"}}')
    assert (found["errors"], found["steps"], found["metadata"], found["origin"]) == (1, 8, {"reward": 1}, None)
    assert found["seconds"] > 0
    (priced,) = json_lines("threads", shop, "--id", "hello", "--price", "model=1000000,1000000")
    assert priced["cost"] == pytest.approx(found["tokens"]) != 0
    assert "✗ 1 error · reward=1" in backedge("threads", shop, "--id", "hello", "--long").stdout


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--grep", "NO SUCH parcel"], ["hello"]),
        (["--grep", "bank dropped", "--grep", "x-22"], ["X2"]),
        (["--grep", "%"], []),
        (["--tool", "track", "--errors"], ["hello"]),
        (["--node", "tools", "--meta", "reward=0", "--status", "failed"], ["X2", "X1"]),
        (["--node", "nowhere"], []),
        (["--finding", "dropped-key"], []),
        (["--sort", "steps", "--limit", "2"], ["long", "hello"]),
        (["--sort", "tokens", "--limit", "1"], ["long"]),
    ],
)
def test_filters_and_orders(shop, options, expected):
    assert ids(shop, *options) == expected


def test_bad_filters_are_refused(shop):
    assert "not KEY=VALUE" in refusal("threads", shop, "--meta", "reward")
    assert "no-such-code" in refusal("threads", shop, "--finding", "no-such-code")


def test_postgres_gives_the_same_summaries_and_is_followed(shop, postgres_url):
    def summaries(db):
        return [each | {"updated_at": "", "seconds": 0} for each in json_lines("threads", db, "--sort", "id")]

    by_id = lambda found: {each["thread_id"]: each for each in found}  # noqa: E731
    assert by_id(summaries(fill_shop(postgres_url))) == by_id(summaries(shop))
    converse(postgres_url, {"A1": "refund B5"})
    assert threads_read(postgres_url) == 1
    assert "A1" in ids(postgres_url, "--tool", "refund")


def test_only_what_changed_is_read_and_the_database_is_not_written(shop, home):
    before = Path(shop).read_bytes()
    assert [threads_read(shop), threads_read(shop)] == [20, 0]
    assert Path(shop).read_bytes() == before
    assert {stat.S_IMODE(path.stat().st_mode) for path in (home / "index").rglob("*")} == {0o700, 0o600}
    converse(shop, {"A1": "refund B5", "new": "hi"})
    execute(shop, "DELETE FROM checkpoints WHERE thread_id = 'hello'")
    assert threads_read(shop) == 2
    assert (ids(shop, "--grep", "refund B5"), ids(shop, "--grep", "parcel")) == (["A1"], [])
    assert not files_holding(home, "no such parcel")


def test_a_deleted_or_damaged_index_is_made_again(shop, home):
    expected = ids(shop, "--errors")
    (path,) = (home / "index").rglob("*.db")
    path.write_bytes(b"no database" * 1000)
    assert ids(shop, "--errors") == expected
    shutil.rmtree(home / "index")
    assert ids(shop, "--errors") == expected


def test_a_plain_listing_makes_no_index(shop, home):
    assert len(backedge("threads", shop).stdout.splitlines()) == 20
    assert not (home / "index").exists()


def test_prune_clears_the_index(shop, home):
    with stock_saver(shop) as saver:
        put_aged(saver, "forgettable", 90)
    assert ids(shop, "--grep", "forgettable") == ["forgettable"]
    assert files_holding(home, "forgettable")
    backedge("prune", "--older-than", "30d", "--db", shop, "--yes")
    assert not files_holding(home, "forgettable")


def test_secrets_reach_neither_the_output_nor_the_index(tmp_path, home):
    db = converse(tmp_path / "keys.db", {"t": f"track {KEY}"}, api_key=lambda _: "hunter2-hunter2-hunter2")
    shown = backedge("threads", db, "--json").stdout
    for secret in (KEY[13:], KEY[13:].lower(), "hunter2-hunter2"):
        assert secret not in shown
        assert not files_holding(home, secret)


def test_an_interrupted_pass_keeps_what_it_has_read_and_workers_agree(shop, monkeypatch, home):
    monkeypatch.setattr(workers, "_BATCH", 5)
    with closing(open_database(shop)) as source, closing(ThreadIndex(source, Criteria())) as index:
        assert [each.done for each in islice(index.update(), 2)] == [0, 5]
    assert threads_read(shop) == 15
    expected = json_lines("threads", shop)
    shutil.rmtree(home / "index")
    monkeypatch.setattr(workers, "_THREADS_FOR_A_PROCESS", 5)
    monkeypatch.chdir(home)
    (home / "pickle.py").write_text("raise SystemExit('a file of the project was imported')")
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    assert json_lines("threads", shop) == expected


@pytest.mark.parametrize("model", ["gpt-4o", "claude-sonnet-4-5", "gemini-2.5-pro"])
@pytest.mark.parametrize(("sent", "cached"), [(900, 0), (5_000, 4_000), (400_000, 10)])
def test_the_quick_price_of_a_stored_reply_is_the_librarys(model, sent, cached):
    tokens = TokenCounts(input_tokens=sent, output_tokens=70, cached_tokens=cached)
    call = Call("", "model", "model", model, 0.0, 0.0, tokens=tokens, inferred=True)
    expected = calc_price(Usage(input_tokens=sent, output_tokens=70, cache_read_tokens=cached), model).total_price
    assert cost_of(call, {}).dollars == pytest.approx(float(expected))


def test_a_run_that_stored_only_its_end_and_odd_metadata_are_summarised(tmp_path):
    config = {"configurable": {"thread_id": "t"}, "metadata": {"big": 2**70, "far": float("inf")}}
    with stock_saver(db := tmp_path / "exit.db") as saver:
        AGENT.copy({"checkpointer": saver}).invoke({"messages": [("user", "refund B1")]}, config, durability="exit")
    (found,) = json_lines("threads", db, "--tool", "refund")
    assert (found["input"], found["errors"], found["answer"][:11]) == ("refund B1", 1, "Done: Error")
    assert str(2**70) in str(found["metadata"]["big"])
