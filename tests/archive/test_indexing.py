import shutil
from multiprocessing.connection import Connection

import psutil

from tests.clock import Clock
from tests.exams import admit, altered, blank, bundled, chest, claim, leg, study_of
from tests.films import save
from triage_node.archive import indexing
from triage_node.archive.indexing import Fate, Label
from triage_node.housekeeping.notices import close_quiet_studies
from triage_node.settings import Settings
from triage_node.store import cases, films, jobs, reports, retention
from triage_node.store.overview import survey
from triage_node.worker.examine import Examiner


def fates(indexer, *paths, labels=None):
    return [outcome.fate for outcome in indexer.add_files(paths, labels or {})]


def test_nothing_is_added_twice_and_a_crash_costs_one_file(store, indexer, tmp_path, monkeypatch):
    film = chest()
    first, second = save(film, tmp_path / "first"), save(chest(crop=9), tmp_path / "second")
    reused_uid = save(altered(film, PixelData=film.PixelData[::-1]), tmp_path / "reused")
    scan = save(blank(Modality="CT"), tmp_path / "scan")
    before = set(psutil.Process().children())
    assert fates(indexer, first) == [Fate.ADDED]

    (reader,) = set(psutil.Process().children()) - before
    with monkeypatch.context() as patch:
        patch.setattr(Connection, "send", lambda *_: reader.kill())
        (outcome,) = indexer.add_files([second], {})
    assert (outcome.fate, outcome.reason) == (Fate.SKIPPED, "the decoder crashed")

    copy = shutil.copy(first, tmp_path / "copy")
    assert fates(indexer, first, copy, second, reused_uid, scan, tmp_path / "missing") == [
        *[Fate.KNOWN] * 2,
        *[Fate.ADDED] * 2,
        *[Fate.SKIPPED] * 2,
    ]
    labels = {copy: Label("not the header's", {"effusion": True})}
    assert fates(indexer, copy, labels=labels) == [Fate.LABELLED]
    assert fates(indexer, copy, labels=labels) == [Fate.KNOWN]
    with store.read() as db:
        case = cases.of_film(db, 1)
    assert (case.film.identity.patient_id, case.confirmed) == (film.PatientID, {"effusion": True})


def test_indexed_film_is_no_live_film_until_it_is_sent(store, indexer, tmp_path):
    def examine(film):
        film_id = admit(store, film)
        Examiner(store, bundled(), Settings()).examine(claim(store))
        close_quiet_studies(store, Settings(), now=100)
        return film_id

    film = chest(BodyPartExamined="CHEST")
    path = save(film, tmp_path / "film")
    assert fates(indexer, path, labels={path: Label(None, {"edema": True})}) == [Fate.ADDED]
    seen = survey(store, now=10**9)
    assert (seen.last_film_at, seen.bytes_a_day, sum(seen.last_day.values())) == (None, 0, 0)
    with store.read() as db:
        assert not films.has_instance(db, film.SOPInstanceUID)
        assert not retention.expired(db, 10**9, 10**9, limit=10)

    examine(leg(**study_of(film)))
    with store.read() as db:
        assert not reports.any_on_study(db, 1)

    film_id = examine(film)
    with store.read() as db:
        assert reports.on_film(db, film_id)
        assert cases.of_film(db, 1) is None
        assert cases.of_film(db, film_id).confirmed == {"edema": True}
    assert fates(indexer, path) == [Fate.KNOWN]


def test_indexing_waits_for_a_running_nodes_queue_but_not_for_ever(
    store, indexer, tmp_path, monkeypatch
):
    def waited(**how):
        monkeypatch.setattr(indexing, "time", clock := Clock(**how))
        film = blank()
        fates(indexer, save(film, tmp_path / film.SOPInstanceUID))
        return clock.sleeps

    def assess_live_film():
        job = claim(store)
        with store.write() as db:
            jobs.finish(db, job)

    admit(store, blank())
    assert waited() == []
    with store.folder.occupied():
        assert round(sum(waited())) == 10
        assert len(waited(meanwhile=assess_live_film)) == 1
        assert waited() == []
