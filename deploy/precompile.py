"""Compile the kernels for this processor, and leave them beside the installed source."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from triage_node import load_model
from triage_node.archive.search import Archive
from triage_node.store import Store

model = load_model()
model.warm_up()
with TemporaryDirectory() as folder, closing(Store(Path(folder))) as store:
    Archive(store, model).warm_up()
