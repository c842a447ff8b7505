from contextlib import closing

import pytest
from hypothesis import settings

from triage_node.store import Store
from triage_node.store.migrations import migrate

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "data")) as store:
        migrate(store)
        yield store
