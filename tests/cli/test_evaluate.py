import json
import re

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.training.phantoms import write_archive
from triage_node.cli import app
from triage_node.errors import TriageError
from triage_node.model.file import load_model

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model, and in `site` other films to try it on."""
    folder = tmp_path_factory.mktemp("evaluate")
    (folder / "site").mkdir()
    write_archive(folder, chests=48, others=0)
    write_archive(folder / "site", chests=156, others=0, seed=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run("train labels.csv --recipe recipe.toml --output model.npz --cache cache")
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def run(command):
    cache = " --cache cache" if command.startswith("evaluate") else ""
    result = CliRunner().invoke(app, command + cache, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_json_is_one_line_that_compares_a_recipe_with_a_model():
    command = "evaluate labels.csv --recipe recipe.toml --folds 2 --against model.npz --by fold"
    [line] = run(f"{command} --json").splitlines()
    summary = json.loads(line)
    assert [group["films"] for group in summary["by"]["fold"].values()] == [24, 24]
    assert summary["against"]["findings"]["effusion"]["other_auc"] > 0.9
    assert summary["findings"]["effusion"]["auc"] > 0.9


def test_the_report_stands_alone_and_shows_a_users_text_as_text(folder):
    (folder / "wards.csv").write_text("file,Ward\nchest0.png,<script>[/b]\n")
    text = run("evaluate labels.csv wards.csv --model model.npz --by Ward --report out/new")
    page = (folder / "out/new/index.html").read_text("utf-8")
    assert "<script>[/b]" in text
    assert "&lt;script&gt;[/b]" in page
    assert "<script" not in page
    assert re.findall(r'(?:src|href)="(.{14})', page) == ["data:image/png"] * 4


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate labels.csv --sweep", "give a --recipe"),
        ("evaluate labels.csv --recipe default --model model.npz", "use --against"),
        ("evaluate labels.csv --recipe default --folds 3 --leave-one-out", "not both"),
        ("evaluate labels.csv --prevalence 5", "between 0 and 1"),
        ("evaluate labels.csv --by ward", "no column ward"),
        ("evaluate labels.csv --against gone.npz", "cannot read the model gone.npz"),
        ("evaluate labels.csv --report labels.csv", "cannot make the folder"),
        ("evaluate labels.csv --scores labels.csv", "would overwrite"),
        ("calibrate labels.csv --output no.npz", "too few films to calibrate: 16 labelled"),
        ("calibrate labels.csv --output no.npz --cost effusion", "as effusion=3"),
        ("calibrate labels.csv --output no.npz --cost effusion=nan", "as effusion=3"),
        ("calibrate labels.csv --output no.npz --cost gout=2", "no finding called gout"),
    ],
)
def test_bad_input_is_named(command, cause):
    with pytest.raises(TriageError, match=cause):
        run(command)


def test_calibrate_changes_the_calibrations_and_nothing_else():
    text = run("calibrate site/labels.csv --model model.npz --output site.npz --cost Effusion=3")
    assert (
        text.splitlines()[0] == "effusion: refitted to 78 positive and 52 normal patients, cost 3"
    )
    old, new = (load_model(name).findings for name in ("model.npz", "site.npz"))
    assert new.calibrations["nodule"] != old.calibrations["nodule"]
    assert new.usual.tolist() == old.usual.tolist()
    with np.load("model.npz") as before, np.load("site.npz") as after:
        changed = [name for name in before if not np.array_equal(before[name], after[name])]
    assert changed == ["model"]
