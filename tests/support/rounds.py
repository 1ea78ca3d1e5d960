"""How long the random tests go on. Each round has seeds of its own, so more rounds only add cases."""

import os

ROUNDS = int(os.environ.get("BACKEDGE_TEST_ROUNDS", "1"))
