"""Gives a reader the secrets of each thread of one database."""

from functools import lru_cache

from backedge.model.secrets import Secrets, given
from backedge.store.sqlite_file import SqliteFile

_THREADS = 64
"""The secrets of so many threads stay loaded. Any other's are read again."""


class Keyring:
    """A thread has the reader's own secrets, those that its states are listed as holding, and what it gives away."""

    def __init__(self, store: SqliteFile | None = None) -> None:
        """`store` is given for a file that Backedge made."""
        self._store, self._common = store, Secrets(given())
        self._lists_by_thread = False
        if store and store.columns("backedge_secrets"):  # Format 2 did not say which thread holds each.
            self._common.learn(store.rows("SELECT CAST(name AS TEXT), CAST(text AS TEXT) FROM backedge_secrets"))
        self.of = lru_cache(_THREADS)(self._load)

    def refreshed(self, thread_id: str) -> Secrets:
        """Call this between fetching a row and decoding it: a writer lists a secret as it stores the row."""
        return self._with_listed(thread_id, self.of(thread_id))

    def _load(self, thread_id: str) -> Secrets:
        return self._with_listed(thread_id, Secrets(self._common))

    def _with_listed(self, thread_id: str, secrets: Secrets) -> Secrets:
        if store := self._store:
            self._lists_by_thread = self._lists_by_thread or bool(store.columns("backedge_thread_secrets"))
            secrets.learn(listed_secrets(store, thread_id) if self._lists_by_thread else ())
        return secrets


def listed_secrets(store: SqliteFile, thread_id: str) -> list[tuple[str, str]]:
    sql = "SELECT CAST(name AS TEXT), CAST(text AS TEXT) FROM backedge_thread_secrets WHERE thread_id = ?"
    return store.rows(sql, (thread_id,))
