from contextlib import ExitStack

import pytest
import structlog

from tests.exams import bundled
from tests.nodes import free_port
from triage_node.archive.search import Archive
from triage_node.dicom.server import serving_dicom
from triage_node.settings import Settings


@pytest.fixture
def serve(store):
    """Starts the DICOM server alone, in this process. Takes settings, and returns the port."""
    with ExitStack() as stack:

        def start(**values):
            settings = Settings(port=free_port(), data_dir=store.folder.root, **values)
            archive = Archive(store, bundled())
            stack.enter_context(serving_dicom(store, settings, lambda: None, archive))
            return settings.port

        yield start


@pytest.fixture
def logged():
    """`logged("association rejected")` gives the causes of those entries of the log."""
    with structlog.testing.capture_logs() as entries:
        yield lambda event: [entry.get("cause") for entry in entries if entry["event"] == event]
