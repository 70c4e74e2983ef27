from contextlib import closing

import pytest

from zslserver.store.training.queue import open_database


@pytest.fixture
def database(url):
    with closing(open_database(url)) as opened:
        yield opened
