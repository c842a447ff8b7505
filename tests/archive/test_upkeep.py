import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sqlalchemy import delete, update

from tests.exams import admit, assessed, blank, bundled, settle
from triage_node.archive import feed, index
from triage_node.archive.erasing import Erased, erase
from triage_node.archive.opening import open_archive
from triage_node.archive.search import Archive, Basis, NoQueryFilmError, Order
from triage_node.cli.status import status
from triage_node.errors import TriageError
from triage_node.housekeeping.upkeep import Upkeep
from triage_node.imaging import to_jpeg
from triage_node.jit import compiled
from triage_node.peers import Destination
from triage_node.store import cases, erasure, postgresql, results, schema, sqlite
from triage_node.store.cases import Census, Selection


def add(store, share=0.5, report_to=None, **attributes):
    outcome = assessed(histogram=[share, 1 - share])
    return settle(store, blank(**attributes), outcome, report_to=report_to).film


def found(archive, film):
    query = Selection(study_uid=[film.identity.study_uid])
    return [match.result.film for match in archive.similar(query)]


def patient(patient_id, issuer=None):
    return partial(erasure.of_patient, patient_id=patient_id, issuer=issuer)


def test_deleted_index_is_rebuilt_and_gives_no_partial_answer(store, archive, monkeypatch):
    query, *others = (add(store, share) for share in (0.5, 0.4, 0.3))
    assert found(archive, query) == others
    shutil.rmtree(store.folder.index)
    monkeypatch.setattr(feed, "BATCH", 2)
    with pytest.raises(NoQueryFilmError, match="being built"):
        found(archive, query)
    assert found(archive, query) == others


def test_index_that_is_ahead_of_a_restored_database_is_rebuilt(store, archive):
    query, _ = add(store), add(store, 0.5)
    archive.feed.catch_up()
    with store.write() as db:
        db.execute(delete(schema.cases).filter_by(key=2))
        db.execute(update(schema.origin).values(last_case=1))
    Upkeep(restarted := Archive(store, bundled()))
    add(store, 0.25)
    (match,) = restarted.similar(Selection(study_uid=[query.identity.study_uid]), order=Order.L1)
    assert match.distance == pytest.approx(0.5, abs=1e-3)


def test_first_query_finds_its_kernels_loaded(store, archive, monkeypatch):
    kernels = {name: compiled(getattr(index, name).py_func) for name in ("_scan", "_distances")}
    for name, kernel in kernels.items():
        monkeypatch.setattr(index, name, kernel)
    Upkeep(archive).step()
    assert all(kernel.signatures for kernel in kernels.values())
    loaded = [kernel.signatures for kernel in kernels.values()]
    query, other = add(store), add(store)
    assert found(archive, query) == [other]
    assert [kernel.signatures for kernel in kernels.values()] == loaded


def test_status_shows_how_many_cases_are_yet_to_be_encoded_again(store, other_model, capsys):
    def line():
        status(data_dir=store.folder.root)
        return capsys.readouterr().out.splitlines()[-1]

    image = np.random.default_rng(0).random((256, 256), np.float32)
    for _ in range(3):
        store.folder.keep_reduced(add(store).digest, to_jpeg(image, 256))
    upkeep = Upkeep(Archive(store, other_model))
    upkeep.step()
    assert line() == "Cases      3; 1 searchable, 2 yet to be encoded again"
    while upkeep.step():
        pass
    assert line() == "Cases      3"


def test_cases_are_encoded_again_for_other_dictionaries_and_keep_their_labels(store, other_model):
    lost, query, other = add(store), add(store), add(store)
    for seed, film in enumerate([query, other]):
        image = np.random.default_rng(seed).random((256, 256), np.float32)
        store.folder.keep_reduced(film.digest, to_jpeg(image, 256))
    with store.write() as db:
        cases.put(db, replace(cases.of_film(db, other.id), confirmed={"nodule": True}))
    with pytest.raises(TriageError, match="another model"):
        open_archive(store.folder.root, other_model).__enter__()

    upkeep = Upkeep(archive := Archive(store, other_model))
    with store.read() as db:
        assert cases.census(db) == Census(total=3, outdated=3)
    while upkeep.step():
        pass
    with store.read() as db:
        assert cases.census(db) == Census(total=3, outdated=1)
        assert cases.of_film(db, lost.id).dictionary == bundled().encoder.identity
    (match,) = archive.similar(Selection(study_uid=[query.identity.study_uid]))
    assert (match.result.film, match.findings) == (other, {"nodule": Basis.CONFIRMED})


def test_erased_patient_leaves_no_byte_in_the_data_folder(store, archive):
    query, stays = add(store), add(store, 0.1)
    histogram = np.random.default_rng(0).dirichlet(np.ones(16))
    film = blank(PatientID="ERASE-ME", PatientName="Forgotten^Person")
    doomed = settle(store, film, assessed(histogram=histogram), report_to=[]).film
    store.folder.keep_reduced(doomed.digest, b"a picture")
    for confirmed in ({"nodule": True}, {"nodule": False}):  # each leaves a stale key behind
        archive.feed.catch_up()
        with store.write() as db:
            cases.put(db, replace(cases.of_film(db, doomed.id), confirmed=confirmed))
    Archive(store, replace(bundled(), findings=None)).feed.catch_up()
    roots = np.rint(np.sqrt(histogram) * 65535).astype("<u2").tobytes()
    traces = [b"ERASE-ME", b"Forgotten", film.StudyInstanceUID.encode(), b"a picture", roots]

    def left():
        content = b"".join(p.read_bytes() for p in store.folder.root.rglob("*") if p.is_file())
        return [trace for trace in traces if trace in content]

    assert left() == traces
    assert erase(archive, patient("ERASE-ME")) == Erased(films=1, traceless=True)
    assert left() == []
    assert found(archive, query) == [stays]


def test_large_database_is_rewritten_only_when_no_node_runs(store, archive, monkeypatch):
    for backend in (sqlite, postgresql):
        monkeypatch.setattr(backend, "BRIEF_BYTES", 0)
    add(store, PatientID="A")
    with store.folder.occupied():
        assert erase(archive, patient("A")) == Erased(films=1, traceless=False)
    assert erase(archive, patient("A")) == Erased(films=0, traceless=True)


def test_film_that_first_came_under_another_id_is_erased_with_its_patient(store, archive):
    misfiled, corrected = add(store, PatientID="A"), add(store, PatientID="B")
    add(store, PatientID="A")
    with store.write() as db:
        results.replace(db, misfiled, by=corrected)
    assert erase(archive, patient("B")).films == 2
    assert erase(archive, patient("A")).films == 1


def test_erasing_refuses_to_guess_the_patient_or_to_swallow_a_report(store, archive):
    for issuer in "XY":
        add(store, PatientID="1", IssuerOfPatientID=issuer)
    add(store, PatientID="unsent", report_to=[Destination.parse("PACS@127.0.0.1:104")])
    admit(store, blank(PatientID="queued"))
    for name, cause in [
        ("1", "--issuer"),
        ("", "empty"),
        ("unsent", "unsent"),
        ("queued", "queued"),
    ]:
        with pytest.raises(TriageError, match=cause):
            erase(archive, patient(name))
    assert [erase(archive, patient("1", issuer)).films for issuer in "XY"] == [1, 1]
