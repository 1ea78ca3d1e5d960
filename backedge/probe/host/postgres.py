"""A run's checkpoints in Postgres."""

from contextlib import AbstractContextManager

from langgraph.checkpoint.serde.base import SerializerProtocol

from backedge.errors import BackedgeError
from backedge.sources.postgres_link import PostgresAddress

try:
    import psycopg
    from langgraph.checkpoint.postgres import PostgresSaver
except ImportError as error:
    from backedge.install import install_hint

    raise BackedgeError(f"A run on Postgres needs an extra: {install_hint('postgres')}") from error


class PostgresDatabase:
    def __init__(self, address: str, serde: SerializerProtocol | None) -> None:
        self._address = PostgresAddress(address)
        self._connection = self._address.connect()
        self.saver = PostgresSaver(self._connection, serde=serde)

    def explained(self) -> AbstractContextManager[None]:
        return self._address.explained()

    def reconnect(self) -> None:
        try:
            self._connection.execute("")
        except psycopg.Error:
            self._connection.close()
            self.saver.conn = self._connection = self._address.connect()

    def close(self) -> None:
        self._connection.close()
