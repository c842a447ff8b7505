import os
import subprocess
import sys

KERNEL = """
from triage_node.jit import compiled

@compiled
def double(x):
    return 2 * x

print(double(21), sum(double.stats.cache_hits.values()))
"""


def run(folder, **environment):
    """The kernel's result, and whether its code came from the cache."""
    (folder / "kernel.py").exists() or (folder / "kernel.py").write_text(KERNEL)
    inherited = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    command = [sys.executable, folder / "kernel.py"]
    return subprocess.check_output(command, env=inherited | environment, text=True).split()


def test_read_only_install_caches_in_the_user_s_folder(tmp_path):
    (tmp_path / "__pycache__").touch()  # a file in the folder's place stops even root
    home = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
    assert [run(tmp_path, **home), run(tmp_path, **home)] == [["42", "0"], ["42", "1"]]


def test_kernels_run_where_nothing_can_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()
    assert run(tmp_path, HOME=os.devnull, XDG_CACHE_HOME=os.devnull) == ["42", "0"]
