import pytest

from support.providers import KEY, Providers


@pytest.fixture
def server(monkeypatch):
    with Providers() as providers:
        for name, value in (providers.addresses | {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}).items():
            monkeypatch.setenv(name, value)
        yield providers
