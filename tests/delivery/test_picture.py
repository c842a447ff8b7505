import subprocess
from dataclasses import replace

import numpy as np
import pytest
from pydicom import dcmread
from pydicom.uid import ImplicitVRLittleEndian, SecondaryCaptureImageStorage

from tests.exams import admit, altered, assessed, blank, bundled, chest, claim, settle, study_of
from tests.needs import program
from tests.nodes import Pacs, wait_for
from triage_node.archive.search import Archive
from triage_node.delivery import drawing
from triage_node.delivery.drawing import Legend, draw
from triage_node.delivery.picture import channels, picture_of
from triage_node.delivery.routing import audience
from triage_node.delivery.sender import Sender
from triage_node.model.assessment import Finding, Priority, Side
from triage_node.settings import Settings
from triage_node.store import outbox, reports
from triage_node.worker.examine import Examiner


class Viewer(Pacs):
    def __init__(self, *arguments, syntaxes=None):
        super().__init__(*arguments)
        self._ae.add_supported_context(SecondaryCaptureImageStorage, syntaxes)
        self.settings = Settings(pacs=self.address, pictures="PACS", retry_seconds=0.01)

    def drain(self, store):
        (channel,) = channels(self.settings)

        def is_done():
            # A new sender each time, as after a restart, so that every try is drawn afresh.
            Sender(Archive(store, bundled()), self.settings, channels(self.settings)[0]).step()
            with store.read() as db:
                return channel.address not in outbox.waiting(db)

        wait_for(is_done)
        return self.reports


@pytest.fixture
def examine(store, monkeypatch):
    """Take a film through the queue with a chosen outcome, and return its ID and its report."""

    def examine(film, assessment, settings):
        monkeypatch.setattr(type(bundled()), "assess_film", lambda *_: assessment)
        film_id = admit(store, film)
        Examiner(store, bundled(), settings).examine(claim(store))
        with store.read() as db:
            return film_id, reports.on_film(db, film_id)

    return examine


@pytest.fixture
def written(monkeypatch):
    """Gives all the text that has been drawn."""
    texts, put = [], drawing.cv2.putText
    monkeypatch.setattr(
        drawing.cv2, "putText", lambda on, text, *how: texts.append(text) or put(on, text, *how)
    )
    return lambda: " ".join(texts)


def has_evidence(picture):
    film = picture.pixel_array[:1000, :700].astype(int)
    return (film[..., 0] - film[..., 2]).max() > 200


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
def test_picture_is_valid_lies_in_the_films_study_and_names_nobody(
    store, examine, written, tmp_path
):
    film = chest(PatientName="Müller^李", PatientSex="female", StudyDate="2025-03-04")
    film_id, report = examine(film, assessed(Priority.STAT), Settings())
    picture = picture_of(Archive(store, bundled()), film_id, reports.encode(report))
    picture.save_as(tmp_path / "picture", enforce_file_format=True)
    verdict = subprocess.run([program("dciodvfy"), tmp_path / "picture"], capture_output=True)
    assert b"SCImage" in verdict.stderr
    assert b"Error" not in verdict.stderr

    picture = dcmread(tmp_path / "picture")
    assert (study_of(picture), picture.PatientName) == (study_of(film), film.PatientName)
    assert picture.SeriesInstanceUID not in (film.SeriesInstanceUID, report.SeriesInstanceUID)
    assert picture.SourceImageSequence[0].ReferencedSOPInstanceUID == film.SOPInstanceUID
    assert has_evidence(picture)
    for said in ("TRIAGE STAT", "effusion 0.90 0.50 FLAGGED", "preliminary and unverified"):
        assert said in written()
    assert "Nothing else was looked for" in written()
    assert bundled().identity in written()
    assert not any(text in written() for text in ("ller", *study_of(film).values()))


@pytest.mark.parametrize("syntaxes", [None, [ImplicitVRLittleEndian]])
def test_retry_sends_the_same_picture(syntaxes, store, examine):
    with Viewer([0xA700], syntaxes=syntaxes) as viewer:
        examine(chest(), assessed(Priority.HIGH), viewer.settings)
        refused, accepted = viewer.drain(store)
    assert refused == accepted
    assert len(accepted.PixelData) == 3 * accepted.Rows * accepted.Columns


def test_no_association_is_held_while_a_picture_is_drawn(store, examine, monkeypatch):
    open_calls = []

    def watched(*arguments):
        open_calls.append(len(viewer._ae.active_associations))
        return draw(*arguments)

    monkeypatch.setattr("triage_node.delivery.picture.draw", watched)
    with Viewer() as viewer:
        examine(chest(), assessed(Priority.HIGH), viewer.settings)
        viewer.drain(store)
    assert open_calls == [0]


def test_another_model_draws_no_evidence_and_does_not_reuse_the_uid(store, examine, written):
    film_id, report = examine(chest(), assessed(Priority.HIGH), Settings())
    first, later = (
        picture_of(Archive(store, model), film_id, reports.encode(report))
        for model in (bundled(), replace(bundled(), identity="another"))
    )
    assert not has_evidence(later)
    assert "No evidence is drawn" in written()
    assert "model another" not in written()
    assert first.SOPInstanceUID != later.SOPInstanceUID


def test_only_a_named_pacs_gets_one_and_only_of_a_new_flagged_film(store):
    def pictures(result, **more):
        settings = Settings(pacs="A@a:1,B@b:1", pictures="B", **more)
        return [address for address in audience(settings, result) if "://" in address]

    high = settle(store, blank(), assessed(Priority.HIGH))
    assert pictures(high) == ["picture://B@b:1"]
    assert not pictures(high, lowest_priority={"B": "stat"})
    assert not pictures(settle(store, blank(), assessed(Priority.ROUTINE)))
    assert not pictures(settle(store, blank(), assessed(Priority.STAT), is_prior=True))


def test_correction_withdraws_a_picture_and_one_that_is_out_of_date_is_not_sent(
    store, examine, written
):
    film = chest()
    with Viewer() as viewer:
        examine(film, assessed(Priority.STAT), viewer.settings)
        viewer.drain(store)
        examine(altered(film, PatientName="Second"), assessed(Priority.HIGH), viewer.settings)
        examine(altered(film, PatientName="Third"), assessed(Priority.ROUTINE), viewer.settings)
        first, last = viewer.drain(store)
    assert first.SeriesDescription == "TRIAGE STAT: effusion"
    assert last.SeriesDescription == "TRIAGE ROUTINE"
    assert written().count("Disregard any earlier picture") == 1


def test_picture_does_not_seem_to_lower_its_study(store, examine, written):
    film = chest()
    examine(film, assessed(Priority.STAT), Settings())
    film_id, report = examine(chest(9, **study_of(film)), assessed(Priority.HIGH), Settings())
    picture_of(Archive(store, bundled()), film_id, reports.encode(report))
    assert "TRIAGE STAT" in written()
    assert "This film alone is high" in written()


@pytest.mark.parametrize("shape", [(1024, 1024), (3, 1024), (1024, 3)])
def test_every_finding_fits_on_the_panel_with_the_urgent_first(shape, written):
    findings = {f"{n}{'W' * 60}": Finding(0.9, 0.5) for n in range(12)}
    findings |= {"edema": Finding(0.4996, 0.5), "effusion": Finding(0.6, 0.5, Side.LEFT)}
    assessment = replace(assessed(Priority.HIGH), findings=findings)
    legend = Legend(assessment, Priority.HIGH, "test", urgent=["effusion"])
    pixels = draw(np.zeros(shape, np.float32), None, legend)
    assert "Threshold  Pleural effusion, left 0.60" in written()
    assert "edema 0.4996 0.5000 not flagged" in written()
    assert written().count("0.90 0.50 FLAGGED") == 12
    assert np.ptp(pixels[:, -4:]) == 0
