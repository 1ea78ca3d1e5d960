from contextlib import closing

import pytest

from support.server import Proxy, server_url  # noqa: F401


@pytest.fixture
def proxy(server_url):  # noqa: F811
    with closing(Proxy(server_url)) as opened:
        yield opened
