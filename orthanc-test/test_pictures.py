"""A running node gives an urgent film its label and its picture, which never comes back."""

import time
from datetime import datetime

import numpy as np
import pytest
from pydicom.uid import generate_uid

from tests.exams import altered, blank, bundled
from tests.needs import data
from tests.nodes import wait_for
from triage_node.archive.indexing import Fate, Indexer, Label
from triage_node.housekeeping.catchup import CatchUp
from triage_node.imaging import read_image
from triage_node.line import Line
from triage_node.model.assessment import Priority
from triage_node.settings import Settings


def urgent_film():
    images = map(read_image, sorted(data("nih/images").iterdir()))
    image = next(each for each in images if bundled().assess(each).priority is Priority.STAT)
    film = blank(StudyDescription="XR CHEST", StudyDate=f"{datetime.now():%Y%m%d}")
    film.set_pixel_data(np.rint(image * 4095).astype(np.uint16), "MONOCHROME2", bits_stored=12)
    return film


@pytest.fixture(scope="module")
def done(recent_site):
    orthanc, node = recent_site
    node.settings |= orthanc.settings | {"pictures": ["ORTHANC"], "catch_up_hours": 0}
    with node:
        film = urgent_film()
        orthanc.upload(film)
        yield orthanc, node, film, orthanc.added_to(film, "DOC")


def test_study_gets_its_label_and_a_picture_that_orthanc_can_show(done):
    orthanc, _, film, picture = done
    assert picture.SeriesDescription == orthanc.report_on(film).SeriesDescription
    instance = orthanc.upload(picture)
    study = orthanc.study_of(instance)
    assert len(study["Series"]) == 3
    assert orthanc.get(f"/instances/{instance}/preview").content.startswith(b"\x89PNG")
    assert wait_for(lambda: orthanc.labelled("triage-stat")) == [study["ID"]]


def test_picture_that_comes_back_is_never_assessed(done):
    orthanc, node, _, picture = done
    own = orthanc.upload(picture)
    as_film = altered(picture, Modality="DX", SOPInstanceUID=generate_uid())
    as_film.SeriesInstanceUID = as_film.StudyInstanceUID = generate_uid()
    as_film.StudyDate = ""
    rewritten = orthanc.upload(as_film)
    wait_for(lambda: rewritten in orthanc.routed())
    assert own not in orthanc.routed()

    orthanc.post("/modalities/triage/store", json=[own])  # as a router that forwards everything
    wait_for(lambda: len(node.events("film ignored")) == 2)
    assert len(node.rows("SELECT 1 FROM films")) == 1


def test_catching_up_and_indexing_pass_over_the_picture(done, store, monkeypatch, tmp_path):
    _, node, film, picture = done
    moved = []
    monkeypatch.setattr("triage_node.dicom.pacs.Pacs.move", lambda *_, **keys: moved.append(keys))
    settings = Settings(pacs=node.settings["pacs"])
    CatchUp(store, Line(settings, settings.archive), hours=1).run(time.time())
    assert [keys["SOPInstanceUID"] for keys in moved] == [film.SOPInstanceUID]

    picture.save_as(tmp_path / "picture")
    outcome = Indexer(store, bundled(), 1, 60).add(tmp_path / "picture", "picture", Label())
    assert (outcome.fate, outcome.reason) == (Fate.SKIPPED, "it is no radiograph, but DOC")
