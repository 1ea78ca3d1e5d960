"""Times indexing and search on generated folders: `python benchmarks/retrieval.py [CHUNKS ...]`.

Times are CPU time, so that a busy machine does not distort them. Each start is a fresh process, imports included.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from rank_bm25 import BM25Okapi

from backedge.corpus.index import terms_of
from backedge.corpus.library import open_library
from backedge.corpus.terms import terms

CHUNKS_PER_FILE = 50
WORDS_PER_CHUNK = 80
VOCABULARY = 30_000
QUERIES = 20
START = "import sys, pathlib, backedge.corpus.library as library; library.open_library(pathlib.Path(sys.argv[1]))"


def write_folder(folder: Path, chunks: int) -> list[str]:
    """Markdown whose words follow Zipf's law, and some queries in the same words."""
    random = np.random.default_rng(0)
    letters = list("abcdefghiklmnoprstuvw")
    words = np.array(["".join(random.choice(letters, random.integers(4, 9))) for _ in range(VOCABULARY)])
    weights = 1 / np.arange(1, VOCABULARY + 1)
    weights /= weights.sum()
    folder.mkdir()
    for number in range(max(chunks // CHUNKS_PER_FILE, 1)):
        rows = random.choice(words, (CHUNKS_PER_FILE, WORDS_PER_CHUNK), p=weights).tolist()
        (folder / f"{number}.md").write_text("".join(f"## {row[0]}\n\n{' '.join(row[1:])}\n\n" for row in rows))
    return [" ".join(row) for row in random.choice(words, (QUERIES, 4), p=weights)]


def start_seconds(folder: Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-P", "-c", START, folder], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def median_milliseconds(search: Callable[[str], object], queries: Sequence[str]) -> float:
    def timed(query: str) -> float:
        began = time.process_time()
        search(query)
        return time.process_time() - began

    return 1000 * statistics.median(map(timed, queries))


def row(chunks: int, scratch: Path) -> str:
    folder = scratch / str(chunks)
    queries = write_folder(folder, chunks)
    cold, warm = start_seconds(folder), start_seconds(folder)
    (folder / "0.md").touch()
    changed = start_seconds(folder)
    index = open_library(folder).index
    plain = BM25Okapi([terms_of(chunk) for chunk in index.chunks])
    ours = median_milliseconds(lambda query: index.search(query, 3), queries)
    theirs = median_milliseconds(lambda query: plain.get_top_n(terms(query), index.chunks, 3), queries)
    starts = f"{cold:.1f} s | {warm:.2f} s | {cold / warm:.0f}× | {changed:.1f} s"
    return f"| {len(index.chunks):,} | {starts} | {ours:.2f} ms | {theirs:.0f} ms |"


def main() -> None:
    print("| Chunks | Cold start | Warm start | Gain | One file changed | Query | Plain rank-bm25 |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BACKEDGE_HOME"] = str(Path(scratch, "home"))
        for chunks in map(int, sys.argv[1:] or ["10000", "100000"]):
            print(row(chunks, Path(scratch).resolve()), flush=True)


if __name__ == "__main__":
    main()
