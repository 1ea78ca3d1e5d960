"""Loads the models that search by meaning uses, by their name on Hugging Face or from a folder."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backedge.base.install import install_hint
from backedge.base.text import one_line
from backedge.corpus.progress import SECONDS_BETWEEN_LINES, status
from backedge.errors import BackedgeError

Embed = Callable[[str], NDArray[np.float32]]
"""Gives a text a vector of length 1."""

Rerank = Callable[[str, str], float]
"""Says how likely a passage is to answer a question, from 0 to 1."""

_ONNX_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_MOST_TOKENS = 256


class Embedder(NamedTuple):
    embed: Embed
    version: str
    """It changes when the model does, even under the same name."""


def load_embedder(name: str) -> Embedder:
    """A model with no ONNX file is left to sentence-transformers, where the `rerank` extra has installed that."""
    _require("semantic", "onnxruntime", "tokenizers", "huggingface_hub")
    with _loading(name, "--embedder"):
        folder = Path(name) if Path(name).is_dir() else _downloaded(name)
        if folder and (weights := next((folder / each for each in _ONNX_FILES if (folder / each).is_file()), None)):
            return Embedder(_onnx_embedder(folder, weights), _version(name, [weights, folder / _TOKENIZER]))
        if not find_spec("sentence_transformers"):
            raise FileNotFoundError(
                "it holds no model.onnx" if folder else "the hub has no ONNX file, or is out of reach"
            )
        model = _torch_model("SentenceTransformer", name)
    return Embedder(
        lambda text: np.asarray(model.encode(text, normalize_embeddings=True, show_progress_bar=False), np.float32),
        _version(name, sorted(Path(name).rglob("*"))),
    )


def load_reranker(name: str) -> Rerank:
    _require("rerank", "sentence_transformers")
    with _loading(name, "--reranker"):
        model = _torch_model("CrossEncoder", name)

    # One pair at a time: on a CPU, padding a batch costs what batching saves, and the grader asks again.
    @lru_cache(maxsize=1024)
    def rerank(question: str, passage: str) -> float:
        (logit,) = model.predict([(question, passage)], activation_fn=lambda raw: raw, show_progress_bar=False)
        return float(1 / (1 + np.exp(-np.float64(logit))))

    return rerank


def _require(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise BackedgeError(f"--{extra} needs packages that are not installed: {install_hint(extra)}")


@contextmanager
def _loading(name: str, flag: str) -> Iterator[None]:
    status(f"Loading {name}")
    try:
        yield
    except Exception as error:  # The hub, the disk and the model's format each have their own.
        cause = one_line(" ".join(str(error).split()), 300)
        raise BackedgeError(f"Cannot load {name}. Give {flag} a model's hub name or its folder. ({cause})") from None


def _downloaded(model: str) -> Path | None:
    """Returns the folder that holds the model's ONNX files. The hub is not asked again once they are on this disk."""
    from huggingface_hub import try_to_load_from_cache

    for find in (try_to_load_from_cache, _download):
        tokenizer = find(model, _TOKENIZER)
        if isinstance(tokenizer, str) and any(isinstance(find(model, name), str) for name in _ONNX_FILES):
            if find is _download:
                _download(model, _POOLING)
            return Path(tokenizer).parent
    return None


def _download(model: str, name: str) -> str | None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError
    from tqdm import tqdm  # type: ignore[import-untyped]

    class Progress(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(total=options.get("total"), file=io.StringIO(), mininterval=SECONDS_BETWEEN_LINES)

        def display(self, *_: object, **__: object) -> None:
            if (self.total or 0) >= 1e6:
                status(f"Downloading {model}: {self.n / 1e6:.0f} of {self.total / 1e6:.0f} MB")

    try:
        return str(hf_hub_download(model, name, tqdm_class=Progress))
    except EntryNotFoundError:
        return None


def _version(name: str, files: Sequence[Path]) -> str:
    return f"{name} {[(file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]}"


def _onnx_embedder(folder: Path, weights: Path) -> Embed:
    import onnxruntime
    from tokenizers import Tokenizer

    pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).is_file() else {}
    pooled_tokens = slice(1 if pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls" else None)
    tokenizer = Tokenizer.from_str((folder / _TOKENIZER).read_text("utf-8"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Texts this short gain more from being embedded side by side.
    session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    # One text at a time: a quantised model scales by its whole batch, so a vector would depend on its neighbours.
    def embed(text: str) -> NDArray[np.float32]:
        tokens = tokenizer.encode(text)
        given = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
        inputs = {each.name: np.array([given[each.name]], np.int64) for each in session.get_inputs()}
        vector = np.atleast_2d(session.run(None, inputs)[0][0])[pooled_tokens].mean(axis=0)
        return np.asarray(vector / np.linalg.norm(vector), np.float32)

    embed("A model of another kind fails here, where the error names it.")
    return embed


def _torch_model(kind: str, name: str) -> Any:
    import sentence_transformers
    import transformers

    transformers.logging.disable_progress_bar()
    load = getattr(sentence_transformers, kind)
    try:
        return load(name, local_files_only=True)  # Once it is here, the hub is not asked again.
    except (OSError, ValueError):
        return load(name)
