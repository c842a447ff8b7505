"""What the node asks of Orthanc: the films that it missed, and whether old ones are safe."""

import time
from datetime import datetime, timedelta

from pydicom.uid import CTImageStorage

from tests.exams import assessed, blank, chest, settle, study_of
from tests.nodes import wait_for
from triage_node.housekeeping.catchup import CatchUp
from triage_node.housekeeping.notices import close_quiet_studies
from triage_node.housekeeping.retention import Retention
from triage_node.line import Line
from triage_node.settings import Settings
from triage_node.store import erasure
from triage_node.store.overview import DAY


def taken(ago=timedelta()):
    moment = datetime.now() - ago
    return {"StudyDate": f"{moment:%Y%m%d}", "StudyTime": f"{moment:%H%M%S}"}


def test_chest_films_missed_in_an_outage_are_fetched_and_nothing_else(site):
    orthanc, node = site
    orthanc.upload(blank(BodyPartExamined="CHEST", **taken(ago=timedelta(minutes=5))))
    wait_for(lambda: orthanc.routed() and orthanc.is_idle())
    with node:
        first = chest(BodyPartExamined="CHEST", **taken())
        orthanc.upload(first)
        orthanc.report_on(first)
        node.kill()

        missed = [
            chest(StudyDescription="XR CHEST", Modality="DX", **taken()),
            blank(BodyPartExamined="CHEST", **study_of(first), **taken()),
            blank(**taken()),
        ]
        knee = blank(BodyPartExamined="KNEE", **taken())
        ct = blank(SOPClassUID=CTImageStorage, Modality="CT", BodyPartExamined="CHEST", **taken())
        prior = blank(BodyPartExamined="CHEST", **taken(ago=timedelta(days=400)))
        for film in (*missed, knee, ct, prior):
            orthanc.upload(film)
        wait_for(lambda: len(orthanc.routed()) == 7 and orthanc.is_idle())

        node.start()
        wait_for(lambda: node.metrics().get('triage_catch_ups_total{outcome="complete"}'))
        held = {uid for (uid,) in node.rows("SELECT instance_uid FROM films")}
        assert held == {film.SOPInstanceUID for film in (first, *missed)}
        assert len(node.events("missed film fetched")) == len(missed)
        orthanc.report_on(missed[0])


def test_catching_up_goes_no_further_back_than_its_hours(site, store, monkeypatch):
    orthanc, node = site
    moved = []
    monkeypatch.setattr("triage_node.dicom.pacs.Pacs.move", lambda *_, **keys: moved.append(keys))
    orthanc.upload(blank(**taken()))
    settings = Settings(pacs=node.settings["pacs"])
    catch_up = CatchUp(store, Line(settings, settings.archive), hours=1)
    catch_up.run(time.time() + 7200)
    assert moved == []
    catch_up.run(time.time())
    assert len(moved) == 1


def test_erased_film_is_not_fetched_again(site, store, monkeypatch):
    orthanc, node = site
    moved = []
    monkeypatch.setattr("triage_node.dicom.pacs.Pacs.move", lambda *_, **keys: moved.append(keys))
    erased, missed = blank(**taken()), blank(**taken())
    for film in (erased, missed):
        orthanc.upload(film)
    for _ in range(2):  # it may be sent, and erased, once more
        stored = settle(store, erased, assessed()).film
        with store.write() as db:
            erasure.delete_rows(db, [stored])
    settings = Settings(pacs=node.settings["pacs"])
    CatchUp(store, Line(settings, settings.archive), hours=1).run(time.time())
    assert [keys["SOPInstanceUID"] for keys in moved] == [missed.SOPInstanceUID]


def test_only_films_that_orthanc_holds_are_deleted(site, store):
    orthanc, node = site
    safe, unknown = blank(), blank()
    nameless = blank(**study_of(safe), SeriesInstanceUID="")
    orthanc.upload(safe)
    paths = [
        store.folder.film(settle(store, film, assessed()).film.digest)
        for film in (safe, unknown, nameless)
    ]
    settings = Settings(pacs=node.settings["pacs"])
    close_quiet_studies(store, settings, 15 * DAY)
    Retention(store, settings).run(15 * DAY)
    assert [path.exists() for path in paths] == [False, True, True]
