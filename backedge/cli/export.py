"""`backedge export`."""

from contextlib import closing
from pathlib import Path

import click

from backedge.cli.options import db_option
from backedge.cli.output import json_option, say, say_json
from backedge.errors import BackedgeError
from backedge.sources.address import is_postgres, open_database
from backedge.sources.export import export_thread
from backedge.text import plural


@click.command()
@click.argument("thread_id", metavar="THREAD")
@click.argument("file")
@db_option
@json_option
def export(thread_id: str, file: str, db: str | None, as_json: bool) -> None:
    """Write one thread as a SQLite file that `open` reads."""
    if "://" in file or is_postgres(file):
        raise BackedgeError("FILE is the SQLite file to write. The database to read goes after --db.")
    with closing(open_database(db)) as source:
        done = export_thread(source, thread_id, Path(file))
    if as_json:
        say_json({"thread_id": thread_id, "file": file, "checkpoints": done.checkpoints, "caveat": done.caveat})
        return
    say(f"Wrote {plural(done.checkpoints, 'checkpoint')} to {file}.")
    if done.caveat:
        say(done.caveat, err=True)
