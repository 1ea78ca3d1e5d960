"""What is particular to Postgres: roles, passwords and lost connections."""

import sys
from contextlib import closing

import pytest

from backedge.errors import BackedgeError
from backedge.model.protocol import Refused
from backedge.probe.host.storage import Storage
from backedge.sources.address import hide_passwords, origin_of, prepare
from backedge.sources.postgres import PostgresLink
from support import graphs
from support.cli import backedge
from support.databases import history_of, produce, stock_saver
from support.postgres import PASSWORD, execute, free_port, pooled
from support.running import STEP, running

pytest.importorskip("psycopg", reason="The postgres extra is not installed: pip install -e '.[postgres]'")


def tables(url):
    return {name for (name,) in execute(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")}


def test_a_role_that_may_only_read_serves(postgres, postgres_url, cli, tmp_path):
    produce(postgres_url, graphs.asks(), {"n": 0})
    role = postgres_url.rpartition("/")[2]
    execute(postgres_url, f"CREATE ROLE {role} LOGIN PASSWORD 'p@ss/word'")
    url = postgres.url(role, role, "p%40ss%2Fword")
    assert "denies this role" in cli("threads", url, status=2).stderr
    execute(postgres_url, f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    assert "paused" in cli("threads", url).stdout
    cli("export", "t", tmp_path / "out.db", "--db", url)
    refused = cli("prune", "--older-than=0s", "--include-paused", "--yes", "--db", url, status=2).stderr
    assert "denies this role" in refused
    assert "0 of 1 thread had been deleted" in refused
    assert origin_of(url) == origin_of(postgres_url)


def test_the_reader_cannot_write_and_makes_no_tables(postgres_url, cli):
    assert "no checkpoint tables" in cli("threads", postgres_url, status=2).stderr
    with closing(PostgresLink(postgres_url)) as link, pytest.raises(BackedgeError, match="read-only"):
        link.rows("CREATE TABLE t ()")
    assert tables(postgres_url) == set()


def test_other_spellings_and_schemas(postgres, postgres_url, cli):
    execute(postgres_url, "CREATE SCHEMA agents")
    url = f"{postgres_url}?options=-csearch_path%3Dagents"
    produce(url, graphs.asks(), {"n": 0})
    name = postgres_url.rpartition("/")[2]
    keywords = f"host=127.0.0.1 port={postgres.port} dbname={name} user=tester password={PASSWORD}"
    for spelling in (
        url.replace("postgresql:", "postgres:"),
        url.replace("postgresql:", "postgresql+psycopg:"),
        url.replace(f":{PASSWORD}", "") + f"&password={PASSWORD}",
        f"{keywords} options=-csearch_path=agents",
    ):
        with history_of(spelling) as history:
            assert history.source.label == f"postgresql://tester@127.0.0.1:{postgres.port}/{name}"
        assert origin_of(spelling) == origin_of(url) != origin_of(postgres_url)


@pytest.mark.parametrize("settings", ["", "ignore_startup_parameters = options"])
def test_a_schema_is_chosen_behind_a_pooler_and_passed_on_to_nobody(postgres, postgres_url, cli, settings):
    execute(postgres_url, 'CREATE SCHEMA "My agents"; CREATE SCHEMA agents')
    produce(postgres_url, graphs.asks(), {"n": 0}, "public")
    with pooled(postgres, postgres_url, settings) as url:
        for choice in ("?schema=My%20agents", "?options=-csearch_path%3Dagents"):
            with running(graphs.loop(), db=url + choice) as rig:
                assert rig.start({"n": 0}).ending.status == "finished"
            assert cli("threads", url + choice).stdout.startswith("t ")
            assert "Deleted 1 thread" in cli("prune", "--older-than=0s", "--yes", "--db", url + choice).stdout
            assert execute(url, "SELECT DISTINCT thread_id FROM checkpoints") == [("public",)]
        if not settings:
            assert "?schema=NAME" in cli("threads", f"{url}?options=-cjit%3Doff", status=2).stderr
    assert origin_of(f"{url}?schema=agents") == origin_of(f"{url}?options=-csearch_path%3Dagents") != origin_of(url)


@pytest.mark.parametrize("choice", ["", "?schema=public"])
def test_each_write_gives_a_pooler_its_connection_back(postgres, postgres_url, choice):
    produce(postgres_url, graphs.asks(), {"n": 0})
    config = {"configurable": {"thread_id": "t", "checkpoint_ns": "", "checkpoint_id": "1"}}
    with (
        pooled(postgres, postgres_url, "query_wait_timeout = 20") as url,
        closing(Storage(prepare(url + choice), None)) as storage,
        closing(PostgresLink(url)) as reader,
    ):
        for count in range(1, 301):  # Whether a pipeline keeps the connection is a race, so one write proves little.
            storage.saver.put_writes(config, [("n", count)], f"task {count}")
            assert reader.rows("SELECT count(*) FROM checkpoint_writes WHERE checkpoint_id = '1'") == [(count,)]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_tables_that_cannot_be_read_get_true_advice(postgres_url, cli):
    from langgraph.checkpoint.postgres import ShallowPostgresSaver

    execute(postgres_url, "CREATE SCHEMA shallow; CREATE SCHEMA server")
    with ShallowPostgresSaver.from_conn_string(f"{postgres_url}?options=-csearch_path%3Dshallow") as saver:
        saver.setup()
    execute(postgres_url, "CREATE TABLE server.checkpoints (thread_id uuid, checkpoint_id uuid, run_id uuid)")
    for schema, said in {"public": "another schema (shallow)", "shallow": "Shallow", "server": "attach"}.items():
        assert said in cli("threads", f"{postgres_url}?schema={schema}", status=2).stderr


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("postgresql://tester:hunter2@{server}/postgres", "refused the user or password"),
        ("postgresql://tester@{server}/postgres?password=hunter2", "refused the user or password"),
        ("postgresql://tester@{server}/postgres", "needs a password"),
        ("postgresql://tester:hunter2@{closed}/postgres", "refused the connection"),
        (f"postgresql://tester:{PASSWORD}@{{server}}/typo", '"typo" does not exist'),
        ("postgresql://tester:a@hunter2@{server}/postgres", "percent-encode"),
        ("postgresql://tester:hunter2/a@{server}/postgres", "percent-encode"),
        ("postgresql://tester:hunter2%zz@{server}/postgres", "percent-encode"),
        ("postgresql://{server}/postgres?password=a&hunter2", "percent-encode"),
        ("postgresql://{server}/postgres&password=hunter2", "percent-encode"),
        ("postgresql:/tester:hunter2@{server}/postgres", "percent-encode"),
        ("postgresql://tester:hunter2@{server}/postgres?ssl=require", "write sslmode=require"),
        ("postgresql://tester:hunter2@{server}/postgres?schema=a&pgbouncer=true", "`pgbouncer=`"),
        (f"postgresql://tester:{PASSWORD}@{{server}}/postgres?ssl=true", "does not offer SSL"),
        ("postgresql://tester:a?schema=hunter2@{server}/postgres", "refused the user or password"),
        ("mysql://tester:hunter2@{server}/postgres", "A database is"),
    ],
)
def test_bad_addresses_get_one_message_with_no_password(postgres, cli, monkeypatch, address, said):
    monkeypatch.delenv("PGPASSWORD", raising=False)
    address = address.format(server=f"127.0.0.1:{postgres.port}", closed=f"127.0.0.1:{free_port()}")
    (message,) = cli("threads", address, status=2).output.splitlines()
    assert said in message
    assert "hunter2" not in message
    assert PASSWORD not in message


def test_passwords_can_be_taken_out_of_any_message():
    said = hide_passwords("Got (postgresql://me:a@b/c@db/x?sslmode=require&password=d) and password=e")
    assert said == "Got (postgresql://me:***@db/x?sslmode=require&password=*** and password=***"


def test_without_the_extra(cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "backedge.sources.postgres_link", raising=False)
    monkeypatch.delitem(sys.modules, "backedge.sources.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "[postgres]" in cli("threads", f"postgresql://127.0.0.1:{free_port()}/x", status=2).stderr


def test_a_run_keeps_its_notes_and_the_password_out_of_sight(postgres_url, home, cli):
    done = backedge("trace", "example:rag", "--input", '{"question": "amber"}', "--thread", "t", "--db", postgres_url)
    assert tables(postgres_url) == {"checkpoints", "checkpoint_blobs", "checkpoint_writes"}
    with history_of(postgres_url) as history:
        assert history.launch.target == "example:rag"
    kept = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert PASSWORD not in done.stdout + done.stderr + kept.decode(errors="replace")


def test_our_tables_are_those_of_the_saver(postgres, postgres_url):
    theirs = postgres.new_database()
    columns = "SELECT table_name, column_name, data_type, is_nullable, column_default FROM information_schema.columns"
    prepare(postgres_url)
    ours = set(execute(postgres_url, f"{columns} WHERE table_schema = 'public'"))
    with stock_saver(theirs), stock_saver(postgres_url):
        assert ours == set(execute(theirs, f"{columns} WHERE table_name ~ '^checkpoint(s|_blobs|_writes)$'"))


def test_a_run_does_not_migrate_an_older_schema(postgres_url):
    execute(prepare(postgres_url), "ALTER TABLE checkpoint_writes DROP COLUMN task_path")
    with pytest.raises(BackedgeError, match="older schema"):
        prepare(postgres_url)


def test_a_restart_in_mid_run_is_said_and_the_next_run_reconnects(postgres, postgres_url):
    with running(graphs.loop(), db=postgres_url) as rig:
        rig.start({"n": 0}, STEP)
        postgres.restart()
        failure = rig.proceed().ending.failure
        assert "dropped the connection" in failure.message
        assert PASSWORD not in repr(failure)
        resume = rig.resuming()
        postgres.stop()
        try:
            rig.send(resume)
            with pytest.raises(BackedgeError, match="refused the connection"):
                rig.rest()  # It reads the thread, too.
        finally:
            postgres.start()
        assert isinstance(rig.events[-1], Refused)
        assert "refused the connection" in repr(rig.events[-1])
        assert rig.run(resume).ending.status == "finished"
        assert rig.values["log"] == [0, "check", 1, "check", 2, "check"]
