from contextlib import closing

import pytest
from hypothesis import settings

from tests.nodes import Pacs
from tests.postgres import Postgres
from triage_node.store import Store
from triage_node.store.migrations import migrate

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--postgresql", action="store_true", help="put every `store` on PostgreSQL")


@pytest.fixture(scope="module")
def pacs():
    with Pacs() as pacs:
        yield pacs


@pytest.fixture(scope="session")
def postgres():
    """Shared, so a test that stops a server starts its own."""
    with Postgres() as server:
        yield server


@pytest.fixture
def database_url(request, monkeypatch):
    """None for SQLite."""
    default = "postgresql" if request.config.getoption("--postgresql") else "sqlite"
    if getattr(request, "param", default) == "sqlite":
        yield None
        return
    server = request.getfixturevalue("postgres")
    url = server.database()
    monkeypatch.setenv("TRIAGE_DATABASE_URL", url)  # for commands that run in this process
    yield url
    server.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture
def store(tmp_path, database_url):
    with closing(Store(tmp_path / "data", database_url)) as store:
        migrate(store)
        yield store
