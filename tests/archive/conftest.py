from contextlib import closing
from dataclasses import replace

import pytest

from tests.exams import bundled
from triage_node.archive.indexing import Indexer
from triage_node.archive.search import Archive
from triage_node.words.encoder import Encoder


@pytest.fixture
def archive(store):
    return Archive(store, bundled())


@pytest.fixture(scope="session")
def other_model():
    """It has only the coarsest of the bundled model's dictionaries."""
    encoder = Encoder(bundled().encoder.dictionaries[-1:], residuals=False)
    return replace(bundled(), encoder=encoder, categories=None, findings=None, sides={})


@pytest.fixture
def indexer(store):
    with closing(Indexer(store, bundled(), workers=1, film_seconds=300)) as indexer:
        yield indexer
