import csv
import json
import shutil
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.exams import admit, altered, assessed, blank, bundled, chest, claim
from tests.training.phantoms import phantom, write_archive
from triage_node.cli import app
from triage_node.errors import TriageError
from triage_node.imaging import Frame, from_jpeg, read_image, to_jpeg
from triage_node.model.assessment import Priority
from triage_node.settings import Settings
from triage_node.store import Store, audit, cases, films, indexed, results
from triage_node.store.cases import Case
from triage_node.store.identity import Identity
from triage_node.store.migrations import migrate
from triage_node.store.results import Result
from triage_node.training.copies import read_film_or_copy
from triage_node.training.labels import finding_names, read_labels
from triage_node.worker.examine import Examiner

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def add(store, answers, priority=Priority.ROUTINE, jpeg=b"film", count=1, **film):
    """Cases whose effusion is flagged unless they are routine."""
    source, now, is_prior = film.pop("source", None), film.pop("now", 0), film.pop("prior", False)
    with store.write() as db:
        for _ in range(count):
            digest, identity = uuid4().hex, Identity.of(blank(**film))
            if source:
                stored = indexed.add(db, digest, identity, source)
            else:
                arrival = {"size": 1, "called_chest": True, "quiet_seconds": 0, "now": now}
                stored = films.get(
                    db, films.admit(db, digest, identity, is_prior=is_prior, **arrival)
                )
            assessment = assessed(priority, np.ones(1, np.float32))
            results.add(db, Result(stored, assessment, "test"), now)
            cases.put(db, replace(Case.of(stored, "test", assessment, Frame()), confirmed=answers))
            if answers and jpeg:
                store.folder.keep_reduced(digest, jpeg)


def exported(options="", folder="out"):
    printed = run(f"export {folder} --data-dir data {options}")
    with Path(folder, "labels.csv").open(encoding="utf-8-sig") as file:
        return printed, list(csv.DictReader(file))


def test_live_answers_stand_for_the_live_films_and_others_do_not_dilute_them(store):
    add(store, {"effusion": True}, Priority.HIGH, count=2)
    add(store, {}, Priority.HIGH)
    add(store, {"effusion": False}, count=3)
    add(store, {"effusion": False}, jpeg=None)
    add(store, {"effusion": False, "=Edema": True}, source="archive", count=2)
    add(store, {}, source="archive", count=9)
    add(store, {"effusion": True}, prior=True)
    add(store, {}, prior=True, count=9)
    printed, rows = exported()
    assert printed.splitlines()[0] == (
        "effusion: answered on 2 of 3 (67%) flagged films and 3 of 4 (75%) others; weighted"
    )
    assert {
        (r["source"], r["effusion"], r["edema"], r["effusion_sampling_weight"]) for r in rows
    } == {
        ("live", "1", "", "3 per 2"),
        ("live", "0", "", "4 per 3"),
        ("indexed", "0", "1", "1"),
        ("prior", "1", "", "0"),
    }
    with Path("out/completeness.csv").open(encoding="utf-8-sig") as file:
        assert "effusion,nothing flagged,4,0,3,\n" in file


def test_export_is_private_names_nobody_and_is_audited(store, tmp_path):
    for patient, issuer in [("MRN7", "A"), ("MRN7", "A"), ("MRN7", "B"), ("", ""), ("", "")]:
        add(store, {"effusion": True}, PatientID=patient, IssuerOfPatientID=issuer)
    add(store, {}, PatientID="unanswered")
    rows = exported()[1]
    assert len({row["patient"] for row in rows}) == 4
    assert "MRN7" not in str(rows)
    assert exported(folder="again")[1] == rows
    written = [tmp_path / "out", *(tmp_path / "out").rglob("*"), tmp_path / "data/pseudonyms.key"]
    assert not any(path.stat().st_mode & 0o077 for path in written)
    with store.read() as db:
        first, _ = audit.read(db, patient_id="MRN7")
    assert (first.action, len(first.shown)) == ("export", 5)

    (tmp_path / "data/pseudonyms.key").unlink()
    others = exported(folder="other")[1]
    assert {row["patient"] for row in rows}.isdisjoint(row["patient"] for row in others)


def test_since_limits_both_the_answers_and_the_films_that_they_stand_for(store):
    add(store, {}, count=5)
    add(store, {"effusion": True})
    add(store, {"effusion": True}, source="archive")
    add(store, {"effusion": False}, now=datetime(2026, 3, 2).timestamp())
    printed, [row] = exported("--since 2026-03-01 --json")
    assert json.loads(printed.splitlines()[0])["unflagged"] == {"films": 1, "yes": 0, "no": 1}
    assert row["effusion_sampling_weight"] == "1"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("data", "exists already"),
        ("no/out", "cannot export to no/out"),
        ("out --since 2026-01-01", "no assessed film since 2026-01-01"),
        ("out", "reduced copies are missing"),
    ],
)
def test_a_failure_is_named_and_leaves_nothing(store, tmp_path, arguments, cause):
    add(store, {"effusion": True}, jpeg=None)
    with pytest.raises(TriageError, match=cause):
        run(f"export {arguments} --data-dir data")
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_a_corrected_film_counts_once_and_its_copy_scores_as_it_did(store):
    film = chest()
    for version in (film, altered(film, PatientID="corrected")):
        film_id = admit(store, version)
        Examiner(store, bundled(), Settings()).examine(claim(store))
        with store.write() as db:
            case = cases.of_film(db, film_id)
            cases.put(db, replace(case, confirmed={"effusion": False}))
    assert len(exported()[1]) == 1
    run("evaluate out/labels.csv --scores scores.csv --cache cache")
    with Path("scores.csv").open(encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    for name, finding in case.scores.items():
        assert float(row[f"{name}.score"]) == pytest.approx(finding.score, abs=0.02)


def test_a_copy_is_not_cropped_or_stretched_again(store):
    image = np.pad(np.random.default_rng(0).uniform(0.3, 0.7, (900, 900)), 62).astype(np.float32)
    add(store, {"effusion": True}, jpeg=(jpeg := to_jpeg(image, 1024)))
    path = Path("out", exported()[1][0]["file"])
    assert np.array_equal(read_film_or_copy(path).image, from_jpeg(jpeg))
    assert read_image(path)[0].any()


def test_train_calibrate_and_evaluate_take_an_export_as_it_is(tmp_path):
    random = np.random.default_rng(0)
    with closing(Store(tmp_path / "data")) as store:
        migrate(store)
        for n in range(100):
            jpeg = to_jpeg(phantom(random, effusion=n < 36 and "left") / np.float32(255), 96)
            answers = {"effusion": n < 36} | ({"nodule": bool(n % 2)} if n < 12 else {})
            add(store, answers, Priority.HIGH if n < 40 else Priority.ROUTINE, jpeg)
        add(store, {}, count=120)
    assert (
        "nodule: answered on 0 of 0 flagged films and 12 of 220 (5%) others; WEIGHT 0"
        in exported()[0]
    )
    shutil.rmtree("data")
    shutil.move("out", "moved")
    assert set(finding_names(read_labels([tmp_path / "moved/labels.csv"]))) == {
        "effusion",
        "nodule",
    }

    write_archive(tmp_path, chests=0, others=0)
    run("train moved/labels.csv --recipe recipe.toml --output model.npz --cache cache")
    fitted = run("calibrate moved/labels.csv --model model.npz --output site.npz --json")
    [adjustment] = map(json.loads, fitted.splitlines())
    assert (adjustment["finding"], adjustment["method"]) == ("effusion", "refitted")
    assert adjustment["calibration"]["threshold"] == pytest.approx(36 / 220)
    summary = json.loads(run("evaluate moved/labels.csv --model site.npz --json --cache cache"))
    assert (summary["weighted"], summary["weightless"]) == (True, {"nodule": 12})
    assert summary["findings"]["effusion"]["auc"] > 0.9
