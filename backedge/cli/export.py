"""`backedge export`, and the --out of `record` and `replay`."""

from contextlib import closing
from pathlib import Path

import click

from backedge.base.text import plural
from backedge.cli.completion import files, thread_names
from backedge.cli.options import db_option
from backedge.cli.output import json_option, say, say_json
from backedge.errors import BackedgeError
from backedge.service.shapes import export_json
from backedge.sources.address import is_postgres, open_database
from backedge.sources.base import Source
from backedge.sources.export import check_free, export_thread, export_threads
from backedge.sources.lookup import find_thread

keep_secrets_option = click.option("--keep-secrets", is_flag=True, help="Do not mask the secrets that states hold.")


@click.command()
@click.argument("thread", shell_complete=thread_names)
@click.argument("file", shell_complete=files)
@click.option("--compact", is_flag=True, help="Store each value once. Only Backedge reads such a file.")
@keep_secrets_option
@db_option
@json_option
def export(thread: str, file: str, compact: bool, keep_secrets: bool, db: str | None, as_json: bool) -> None:
    """Write one thread as a SQLite file that `open` reads."""
    if "://" in file or is_postgres(file):
        raise BackedgeError("FILE is the SQLite file to write. The database to read goes after --db.")
    with closing(open_database(db)) as source:
        thread_id = find_thread(source, thread)
        done = export_thread(source, thread_id, Path(file), keep_secrets=keep_secrets, compact=compact)
    if as_json:
        say_json(export_json(thread_id, file, done))
        return
    say(f"Wrote {plural(done.checkpoints, 'checkpoint')} to {file}.")
    say(done.about_secrets, err=True)
    if done.caveat:
        say(done.caveat, err=True)


def check_out(out: Path | None, *, keep_secrets: bool) -> None:
    """Refuses a file that could not be written, before anything has run."""
    if keep_secrets and not out:
        raise BackedgeError("--keep-secrets applies to the file of --out. Give that too.")
    if out:
        check_free(out)
        if not out.parent.is_dir():
            raise BackedgeError(f"Cannot write {out}: there is no folder {out.parent}.")


def write_out(source: Source, thread_ids: list[str], out: Path, *, keep_secrets: bool) -> None:
    if not thread_ids:
        return say(f"There is nothing to write to {out}.", err=True)
    done = export_threads(source, thread_ids, out, keep_secrets=keep_secrets, compact=True)
    lines = [f"Wrote {plural(len(thread_ids), 'thread')} to {out}. {done.about_secrets}", done.caveat]
    return say("\n".join(filter(None, lines)), err=True)
