"""What some tests need from outside. Its lack skips the test for users, and fails it in CI."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def lacking(what):
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI must have {what}")
    pytest.skip(f"needs {what}")


def program(name):
    return _which(name) or lacking(f"the program {name}")


def orthanc(*, labels):
    """An Orthanc that has labels, as from 1.12, or one that is too old for them."""
    for path in filter(None, map(_which, ("Orthanc", "Orthanc-trixie"))):
        banner = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
        release = re.match(r".* (\d+)\.(\d+)\.", banner)  # a development build has no number
        if labels == (not release or tuple(map(int, release.groups())) >= (1, 12)):
            return path
    if labels:
        return lacking("Orthanc 1.12 or later, which .ci/install-orthanc provides")
    return pytest.skip("needs an Orthanc before 1.12, which Debian 13 no longer has")


def data(relative):
    """A file or folder of the public radiographs that lie beside the checkout."""
    path = DATA / relative
    return path if path.exists() else lacking(f"the public radiographs ({path})")


def _which(name):
    """pynetdicom's scripts of the same names as DCMTK's are passed over."""
    folders = [*os.get_exec_path(), "/usr/sbin"]
    ours = sysconfig.get_path("scripts")
    path = os.pathsep.join(folder for folder in folders if folder != ours)
    return shutil.which(name, path=path)
