"""What some tests need from outside. Its lack skips the test for users, and fails it in CI."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def lacking(what):
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI must have {what}")
    pytest.skip(f"needs {what}")


def program(name):
    """An outside program. pynetdicom's scripts of the same names as DCMTK's are passed over."""
    folders = [*os.get_exec_path(), "/usr/sbin"]
    ours = sysconfig.get_path("scripts")
    path = os.pathsep.join(folder for folder in folders if folder != ours)
    return shutil.which(name, path=path) or lacking(f"the program {name}")


def data(relative):
    """A file or folder of the public radiographs that lie beside the checkout."""
    path = DATA / relative
    return path if path.exists() else lacking(f"the public radiographs ({path})")
