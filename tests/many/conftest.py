import shutil

import pytest

from support.shop import fill_shop


@pytest.fixture(scope="session")
def _shop(tmp_path_factory):
    return fill_shop(tmp_path_factory.mktemp("shop") / "shop.db")


@pytest.fixture
def shop(_shop, tmp_path):
    return shutil.copy(_shop, tmp_path)
