import subprocess
import sys

import pytest

from tests.nodes import COMMAND

HEAVY = {"alembic", "cv2", "fastapi", "numba", "numpy", "pydicom", "pynetdicom", "sqlalchemy"}


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", COMMAND, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("command", ["", "serve", "user add"])
def test_help_imports_no_heavy_library(command):
    modules = imported(*command.split(), "--help")
    assert "typer" in modules
    assert not modules & HEAVY
