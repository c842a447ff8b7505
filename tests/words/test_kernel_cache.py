import os
import subprocess
import sys

import pytest

KERNEL = """
import sys
from constants import OFFSET
from triage_node.jit import compiled

def multiplier(factor):
    return compiled(lambda x: factor * x + OFFSET)

for factor in sys.argv[1:]:
    kernel = multiplier(int(factor))
    print(kernel(10), "loaded" if kernel.stats.cache_hits else "compiled")
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    (tmp_path / "constants.py").write_text("OFFSET = 0")

    def run(*factors, **variables):
        command = [sys.executable, "-B", tmp_path / "kernel.py", *map(str, factors)]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
        return subprocess.check_output(command, env=inherited | variables, text=True).splitlines()

    return run


def test_installed_code_is_used_and_another_processor_compiles_once(run, tmp_path):
    assert run(2, 3) == ["20 compiled", "30 compiled"]
    installed = set((tmp_path / "__pycache__").iterdir())

    container = {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    assert run(3, 2, **container) == ["30 loaded", "20 loaded"]
    elsewhere = container | {"NUMBA_CPU_NAME": "generic"}
    assert run(2, 2, **elsewhere) == ["20 compiled", "20 loaded"]
    assert set((tmp_path / "__pycache__").iterdir()) == installed


def test_code_that_is_outdated_or_cut_short_is_compiled_again(run, tmp_path):
    assert run(2) == ["20 compiled"]
    (tmp_path / "constants.py").write_text("OFFSET = 1")
    assert run(2) == ["21 compiled"]
    for file in (tmp_path / "__pycache__").iterdir():
        os.truncate(file, 100)
    assert run(2, 2) == ["21 compiled", "21 loaded"]
