"""The lock that keeps two runs off one thread."""

from contextlib import closing

import pytest

from backedge.errors import BackedgeError
from backedge.probe.host.storage import Storage
from backedge.sources.address import prepare
from support.cli import backedge, refusal
from support.processes import write_graph


def test_a_claim_excludes_this_process_and_others(tmp_path):
    trace = ("trace", write_graph(tmp_path / "app.py", "graph = chain(first)"), "--input", "{}", "--thread", "t")
    with closing(Storage(prepare(None), None)) as one, closing(Storage(prepare(None), None)) as other:
        with one.claim("t"):
            with pytest.raises(BackedgeError, match="is running thread 't'"), other.claim("t"):
                pass
            with other.claim("another"):
                pass
            assert "is running thread 't'" in refusal(*trace)
        backedge(*trace)
