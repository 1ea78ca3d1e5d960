"""The shapes of the names that a program makes up as it runs, which differ from one run to the next."""

HEX_ID = r"(?<![^\W_])[0-9a-fA-F]{8,}(?:-[0-9a-fA-F]{4,})*(?![^\W_])"
"""A UUID, its start, or random bytes in hexadecimal."""
SHORT_ID = r"(?<![^\W_])[0-9a-fA-F]{6,7}(?![^\W_])"
"""A shorter start of one. Many ordinary numbers look like this too."""
SHORTEST_ID = 6
TEMPORARY_PATH = r"pytest-of-[^/\s]+/pytest-\d+(?:/popen-gw\d+)?|(?:^|/)tmp[a-z0-9_]{8}\b"
"""What pytest's `tmp_path` or `tempfile` chose."""
LOWEST_FREE_PORT = 32_000
LOCAL_PORT = r"(?:localhost|127\.0\.0\.1|\[::1\]):(?:3[2-9]|[4-6]\d)\d{3}(?!\d)"
"""A server on this machine, at a port of the range from which the system picks a free one."""


def id_start(text: str) -> str:
    """Returns as much of an id as tells it from any that the program did not make."""
    return text[: 8 if len(text) >= 8 else SHORTEST_ID].lower()


class IdSet:
    """Holds any number of ids in 2 MB, as a bit for each one's first digits. It may take another id for one of them."""

    def __init__(self) -> None:
        self._bits = bytearray(16**SHORTEST_ID // 8)

    def add(self, *ids: str) -> None:
        for id_ in ids:
            byte, bit = divmod(int(id_[:SHORTEST_ID], 16), 8)
            self._bits[byte] |= 1 << bit

    def __contains__(self, id_: str) -> bool:
        byte, bit = divmod(int(id_[:SHORTEST_ID], 16), 8)
        return bool(self._bits[byte] >> bit & 1)
