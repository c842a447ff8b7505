import pytest

from tests.films import film, save
from triage_node.imaging import read_image


@pytest.fixture
def read(tmp_path):
    """The working image of a data set, by way of a file."""
    return lambda dataset: read_image(save(dataset, tmp_path / "film"))


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """The working image of the chest, stored in the plainest way."""
    return read_image(save(film(), tmp_path_factory.mktemp("plain") / "film"))
