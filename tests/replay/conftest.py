import importlib
import itertools
import textwrap

import pytest

from support.providers import KEY, Providers

NAMES = (f"reused_{number}" for number in itertools.count())


@pytest.fixture
def server(monkeypatch):
    with Providers() as providers:
        for name, value in (providers.addresses | {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}).items():
            monkeypatch.setenv(name, value)
        yield providers


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports some source as a new package, whose other modules are given by name."""
    monkeypatch.syspath_prepend(tmp_path)

    def load(source, **modules):
        (folder := tmp_path / next(NAMES)).mkdir()
        for name, text in {"__init__": source, **modules}.items():
            (folder / f"{name}.py").write_text(textwrap.dedent(text))
        importlib.invalidate_caches()
        return importlib.import_module(folder.name)

    return load
