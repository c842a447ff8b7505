"""The source archive, the wheel that is built from it, and that wheel once it is installed."""

import os
import re
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path
from zipfile import ZipFile

import httpx
import pytest
from uv import find_uv_bin

from tests import nodes

ROOT = Path(__file__).parents[1]
KINDS = {".css", ".html", ".js", ".mako", ".npz", ".py", ".svg", ".toml", ".typed"}


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *arguments], cwd=ROOT, check=True)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--no-build-isolation", "--python", sys.executable, "--out-dir", folder)
    return folder


@pytest.fixture(scope="module")
def environment(built, tmp_path_factory):
    """A new virtual environment, with the wheel and no extra but `demo`."""
    if os.environ.get("CI") != "true":
        pytest.skip("installs every dependency again, so it needs CI=true")
    folder, (wheel,) = tmp_path_factory.mktemp("venv"), built.glob("*.whl")
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, "-c", ".ci/constraints.txt", f"{wheel}[demo]")
    return folder


@pytest.fixture
def installed(environment, tmp_path, monkeypatch):
    """Commands and nodes are the installed ones, and run outside the checkout."""
    monkeypatch.setattr(nodes, "COMMAND", str(environment / "bin" / "triage-node"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)


def test_wheel_holds_the_package_and_nothing_else(built):
    with ZipFile(next(built.glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = (path for path in (ROOT / "triage_node").rglob("*") if path.suffix in KINDS)
    assert held == {path.relative_to(ROOT).as_posix() for path in files}
    assert "triage_node/model/bundled.npz" in held


def test_source_archive_holds_no_cache_film_or_secret(built):
    with tarfile.open(next(built.glob("*.tar.gz"))) as archive:
        held = {Path(*Path(name).parts[1:]) for name in archive.getnames()}
    assert {Path("LICENSE"), Path("deploy/Dockerfile"), Path("conftest.py")} <= held
    assert not {path.suffix for path in held} & {".dcm", ".key", ".nbc", ".pem", ".pyc", ".sqlite"}
    assert not {part for path in held for part in path.parts} & {".env", ".venv", "site"}


def test_every_dependency_has_a_lower_bound_and_a_pin():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lists = [project["dependencies"], *project["optional-dependencies"].values()]
    pins = (ROOT / ".ci" / "constraints.txt").read_text()
    for wanted in (each for listed in lists for each in listed if "triage-node" not in each):
        name, _, bound = wanted.partition(">=")
        assert bound, wanted
        assert f"\n{name.partition('[')[0]}==" in pins, f"run `make pins` for {name}"


def test_installed_node_serves_its_pages(installed, tmp_path):
    with nodes.Node(tmp_path) as node:
        for path, kind in [("/", "text/html"), ("/static/base.css", "text/css")]:
            page = httpx.get(f"http://{nodes.LOOPBACK}:{node.http_port}{path}", trust_env=False)
            assert page.raise_for_status().headers["content-type"].startswith(kind)


def test_installed_demo_reports_on_a_chest(installed):
    demo = nodes.run("demo", "--once")
    assert demo.returncode == 0, demo.stderr
    assert re.search("Priority: (STAT|HIGH|ROUTINE)", demo.stdout)
    assert "Similar cases" in demo.stdout


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("train labels.csv --output model.npz", "train"),
        ("evaluate labels.csv", "train"),
        ("calibrate labels.csv --output model.npz", "train"),
        ("serve --config postgresql.toml", "postgresql"),
        ("index film.dcm --data-dir data --scheduler {closed}", "dask"),
    ],
)
def test_command_names_the_extra_that_it_lacks(installed, tmp_path, command, extra):
    closed = f"{nodes.LOOPBACK}:{nodes.free_port()}"
    url = f"postgresql://triage@{closed}/triage"
    (tmp_path / "postgresql.toml").write_text(f'data_dir = "data"\ndatabase_url = "{url}"')
    (tmp_path / "film.dcm").touch()
    refusal = nodes.run(*command.format(closed=closed).split())
    assert refusal.returncode == 1
    assert f"triage-node[{extra}]" in refusal.stderr
    assert "Traceback" not in refusal.stderr
