import json
import shutil
import subprocess
import sys

from pydicom.data import get_testdata_file

from tests.training.phantoms import write_archive


def run(*arguments):
    command = [sys.executable, "-c", "from triage_node.cli import main; main()", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_every_file_gets_a_line_and_an_unreadable_one_sets_the_status(tmp_path):
    (tmp_path / "deep").mkdir()
    chest = shutil.copy(get_testdata_file("RG1_UNCR.dcm", download=False), tmp_path / "deep/IM1")
    shutil.copy(get_testdata_file("RG3_UNCR.dcm", download=False), tmp_path / "leg.dcm")
    (tmp_path / "cut.dcm").write_bytes(chest.read_bytes()[:100_000])

    result = run("classify", tmp_path, "--json")
    lines = {line["file"]: line for line in map(json.loads, result.stdout.splitlines())}
    assert (result.returncode, len(lines)) == (1, 3)
    cut, leg, chest = (lines[str(tmp_path / name)] for name in ("cut.dcm", "leg.dcm", "deep/IM1"))
    assert (cut["category"], cut["priority"], cut["findings"]) == (None, "not_assessed", {})
    assert "short" in cut["reason"]
    assert (leg["priority"], leg["findings"]) == ("not_assessed", {})
    assert (chest["category"], chest["reason"]) == ("chest_frontal", None)
    for finding in chest["findings"].values():
        assert finding["flagged"] is (finding["score"] >= finding["threshold"])


def test_trained_model_flags_films_and_draws_its_evidence(tmp_path):
    labels, model = write_archive(tmp_path), tmp_path / "site.model"
    options = ["--recipe", tmp_path / "recipe.toml", "--cache", tmp_path / "cache"]
    trained = run("train", labels, "--output", model, *options)
    assert (trained.returncode, trained.stdout) == (0, "")
    result = run("classify", tmp_path / "chest1.png", "--model", model)
    assert result.returncode == 0
    assert result.stdout.startswith("stat")
    assert "flagged: left effusion" in result.stdout

    (tmp_path / "again").mkdir()
    files = [tmp_path / "chest1.png", shutil.copy(tmp_path / "chest1.png", tmp_path / "again")]
    pictures = tmp_path / "new/pictures"
    result = run(
        "classify",
        *files,
        tmp_path / "chest2.png",
        "--model",
        model,
        "--json",
        "--evidence",
        pictures,
    )
    drawn = [
        json.loads(line)["findings"]["effusion"].get("evidence")
        for line in result.stdout.splitlines()
    ]
    names = ["chest1.png.effusion.png", "chest1.png~2.effusion.png"]
    assert drawn == [*(str(pictures / name) for name in names), None]
    assert sorted(path.name for path in pictures.iterdir()) == names


def test_output_that_cannot_be_written_is_refused_before_training(tmp_path):
    result = run("train", tmp_path / "labels.csv", "--output", tmp_path / "no/model.npz")
    assert result.returncode == 1
    assert result.stderr.startswith("triage-node: cannot write")
