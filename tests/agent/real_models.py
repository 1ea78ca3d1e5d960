"""The agent on real models. `make test-models` runs this file; `make test` does not collect it.

The chat model is far too small to judge or to answer. It checks the protocol and the fallbacks, never quality.
"""

import re
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

from backedge.agent.graph import create_graph
from backedge.agent.models import chat_model
from backedge.agent.settings import AgentSettings
from backedge.errors import BackedgeError
from support.cli import json_lines

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RESET = "What is the factory reset procedure?"


@pytest.fixture(scope="module")
def served():
    """The model's name and address, once the server says that it is listening."""
    folder = snapshot_download(CHAT_MODEL, allow_patterns=["*.json", "*.safetensors", "*.txt"])
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", folder, "--host=127.0.0.1", f"--port={port}"]
    command += ["--dtype=float32", "--default-seed=0", "--max-model-len=700"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            log = []
            while not log or "running on" not in log[-1]:
                log.append(server.stdout.readline())
                assert log[-1], "".join(log)
            threading.Thread(target=server.stdout.read, daemon=True).start()
            yield folder, f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


@pytest.fixture
def flags(served):
    return ["--model", served[0], "--base-url", served[1], "--top-k", 1]


def test_a_real_model_streams(served):
    chunks = [chunk.text for chunk in chat_model(*served).stream("Count from one to five.", max_tokens=20)]
    assert len([chunk for chunk in chunks if chunk]) > 1


def test_whatever_it_writes_the_answer_cites_the_evidence(flags):
    (answer,) = json_lines("ask", RESET, "--trace", *flags)
    print(answer)
    assert answer["sources"] == (["manual.md"] if answer["status"] == "answered" else [])
    assert answer["answer"].startswith("Quoting the documents") == ("fallbacks" in answer)
    assert not [each for each in answer.get("fallbacks", ()) if "failed" in each or "reached" in each]


def test_each_grade_and_rewrite_is_the_models_or_an_admitted_fallback(flags):
    (answer,) = json_lines(
        "ask", "Zebra status?", "--llm-grade", "--llm-rewrite", "--max-attempts=2", "--trace", *flags
    )
    print(answer)
    assert answer["trace"][1].startswith("grade fell back: the model gave") or "the model says" in answer["trace"][1]
    assert len(answer.get("fallbacks", ())) == sum("fell back" in line for line in answer["trace"])


@pytest.mark.parametrize("search", ["semantic", "rerank"])
def test_meaning_finds_what_shares_no_word_and_refuses_what_is_off_topic(search):
    graph = create_graph({search: True, "review": False})
    assert graph.invoke({"question": "rainproof"})["sources"][0] == "faq.md"
    assert graph.invoke({"question": RESET})["sources"][0] == "manual.md"
    assert graph.invoke({"question": "What is the capital of France?"})["status"] == "abstained"


@pytest.mark.parametrize("flag", ["--semantic", "--rerank"])
def test_meaning_loses_nothing_on_the_sample(flag):
    (card,) = json_lines("eval", flag)
    assert (card["passed"], card["loop_equals_graph"]) == (9, True)


def test_semantic_downloads_once_with_progress_needs_no_pytorch_and_loads_from_a_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    code = (
        "import sys; from backedge.corpus.encoders import load_embedder;"
        "print(load_embedder(sys.argv[1]).embed('tea').shape, 'torch' in sys.modules)"
    )

    def load(name):
        done = subprocess.run([sys.executable, "-P", "-c", code, name], capture_output=True, text=True, check=True)
        assert done.stdout == "(384,) False\n"
        return done.stderr

    assert re.search(r"Downloading .*: \d+ of 23 MB", load(AgentSettings.embedder))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "Downloading" not in load(AgentSettings.embedder)
    assert "Downloading" not in load(*tmp_path.glob("*/snapshots/*"))


def test_rerank_loads_pytorch_models_from_folders(tmp_path):
    from sentence_transformers import CrossEncoder, SentenceTransformer

    folders = {"embedder": str(tmp_path / "embedder"), "reranker": str(tmp_path / "reranker")}
    SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").save(folders["embedder"])
    CrossEncoder(AgentSettings.reranker).save(folders["reranker"])
    graph = create_graph({"rerank": True, "review": False} | folders)
    assert graph.invoke({"question": RESET})["sources"][0] == "manual.md"


def test_a_folder_with_no_model_is_a_clear_error(tmp_path):
    with pytest.raises(BackedgeError, match="--embedder"):
        create_graph({"semantic": True, "embedder": str(tmp_path)})
