import time
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from pydicom.data import get_testdata_file

from tests.web.site import site_of
from triage_node.archive.region import Region
from triage_node.imaging import Frame, read_image, to_jpeg
from triage_node.model.assessment import Priority
from triage_node.settings import Settings
from triage_node.store import audit, cases
from triage_node.web import desk, record

HTML = {"Accept": "text/html"}


@pytest.fixture
def site(store):
    with site_of(
        store, viewer_url="https://pacs.example/{patient_id}?a={accession_number}"
    ) as site:
        yield site


def test_ris_marks_a_study_by_accession_number_or_uid(site):
    film, _ = site.add("A1", PatientID="P1"), site.add("A2")
    marked = site.http.post("/api/read", json={"accession_number": "A1"})
    assert marked.json() == {"study_ids": [film.study_id]}
    assert site.audited() == [("mark-read", ["P1"])]
    assert site.listed() == ["A2"]
    site.http.post("/api/read", json={"study_uid": film.identity.study_uid, "read": False})
    assert site.listed() == ["A1", "A2"]


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ({"accession_number": ""}, 422),
        ({"patient_id": "P1"}, 422),
        ({"accession_number": "*"}, 404),
        ({"accession_number": "A1", "patient_id": "P3"}, 404),
        ({"accession_number": "A1"}, 409),
    ],
)
def test_doubtful_marking_marks_nothing(site, keys, status):
    site.add("A1", PatientID="P1"), site.add("A1", PatientID="P2"), site.add("", PatientID="P3")
    assert site.http.post("/api/read", json=keys).status_code == status
    assert len(site.listed()) == 3


def test_answer_leads_back_to_the_film_that_was_answered_on(site):
    film = site.add("A1")
    page = site.http.get(f"/studies/{film.study_id}", headers=HTML).text
    assert f'name="back" value="/studies/{film.study_id}?film={film.digest}"' in page


def test_film_that_came_after_the_page_was_made_is_not_marked_read(site):
    study = {"PatientID": "P1", "StudyInstanceUID": "1.2"}
    path = f"/studies/{site.add('A1', minutes=1, **study).study_id}"
    seen = site.get(f"/api{path}")["last_arrival"]
    site.add("A1", Priority.STAT, **study)
    refused = site.http.post(f"{path}/read", data={"read": True, "seen": seen}, headers=HTML)
    assert refused.status_code == 409
    assert "Another film" in refused.text
    assert site.listed() == ["A1"]
    seen = site.get(f"/api{path}")["last_arrival"]
    assert site.http.post(f"{path}/read", data={"read": True, "seen": seen}).status_code == 303
    assert site.listed() == []


def test_form_leads_back_only_to_the_nodes_pages(site):
    path = f"/studies/{site.add('A1').study_id}/read"
    for back in ("//other.example", "https://other.example", "/\\other.example", "/?\r\na"):
        assert site.http.post(path, data={"read": True, "back": back}).status_code == 422


def test_answer_becomes_the_cases_label_and_can_be_taken_back(site):
    film = site.add("A1", PatientID="P1")
    path = f"/api/films/{film.digest}/confirmed"

    def confirmed():
        with site.store.read() as db:
            return cases.of_film(db, film.id).confirmed

    with site.store.write() as db:
        cases.put(db, replace(cases.of_film(db, film.id), confirmed={"nodule": True}))
    for present in (True, False):
        site.http.put(f"{path}/effusion", json={"present": present})
        assert confirmed() == {"nodule": True, "effusion": present}
    site.http.delete(f"{path}/effusion")
    assert site.http.put(f"{path}/typo", json={"present": True}).status_code == 404
    assert confirmed() == {"nodule": True}
    assert site.audited() == [(action, ["P1"]) for action in ("confirm", "reject", "retract")]


def test_poll_gets_the_page_only_after_a_change(site, monkeypatch):
    now, headers = time.time(), {}
    monkeypatch.setattr(desk, "time", SimpleNamespace(time=lambda: now))

    def poll():
        answer = site.http.get("/", headers=headers)
        headers["If-None-Match"] = answer.headers["ETag"]
        return answer.status_code

    study = {"PatientID": "P1", "StudyInstanceUID": "1.2"}
    films = site.add("A1", **study), site.add("A2")
    first, second = (f"/api/studies/{film.study_id}/read" for film in films)
    for change in (
        lambda: None,
        lambda: site.add("A1", Priority.STAT, **study),
        lambda: site.http.put(first),
        lambda: site.http.put(second),
        lambda: site.http.delete(first),
    ):
        change()
        assert [poll(), poll()] == [200, 304]
    now += 60
    assert poll() == 200


def test_polling_is_audited_only_for_what_is_new(site, monkeypatch):
    site.add("A1", PatientID="P1")
    site.listed(), site.listed()
    site.add("A2", Priority.STAT, PatientID="P2")
    assert site.http.get("/").headers["Cache-Control"] == "no-store"
    site.listed(q="A1")
    monkeypatch.setattr(record, "REPEAT_SECONDS", 0)
    site.listed()
    assert [shown for _, shown in site.audited()] == [["P1"], ["P2"], ["P1"], ["P2", "P1"]]


def test_nothing_is_shown_or_changed_unless_it_is_audited(site, monkeypatch):
    film = site.add("SECRET", PatientID="P1")
    site.store.folder.keep_reduced(film.digest, to_jpeg(np.eye(64, dtype=np.float32), 64))
    paths = ["/", "/api/studies", f"/studies/{film.study_id}", f"/api/studies/{film.study_id}"]
    views = ("thumbnail", "image", "evidence?finding=effusion", "similar")
    paths += [f"/api/films/{film.digest}/{view}" for view in views]

    def fail(*_):
        raise OSError("the disk is full")

    with monkeypatch.context() as broken:
        broken.setattr(audit, "add", fail)
        answers = [site.http.get(path) for path in paths * 2]
        answers.append(site.http.put(f"/api/studies/{film.study_id}/read"))
    assert {answer.status_code for answer in answers} == {503}
    assert site.listed() == ["SECRET"]
    assert site.audited() == [("list", ["P1"])]


def test_viewer_link_is_encoded_and_needs_its_keys(site):
    def link(accession):
        film = site.add(accession, PatientID="a/b {issuer}")
        return site.get(f"/api/studies/{film.study_id}")["viewer_url"]

    assert link("1&b=#") == "https://pacs.example/a%2Fb%20%7Bissuer%7D?a=1%26b%3D%23"
    assert link("") is None


@pytest.mark.parametrize(
    "template",
    [
        "{study_uid}",
        "javascript://x/{study_uid}",
        "https://{issuer}",
        "https://x/{uid}",
        "http://x",
    ],
)
def test_bad_viewer_link_is_refused(template):
    with pytest.raises(ValidationError, match="viewer_url"):
        Settings(viewer_url=template)


def test_turned_film_is_shown_as_its_evidence_is(site):
    film = site.add("A1")
    upright = read_image(get_testdata_file("RG1_UNCR.dcm"))
    site.store.folder.keep_reduced(film.digest, to_jpeg(np.rot90(upright).copy(), 1024))
    for view in ("image", "evidence?finding=effusion"):
        content = site.http.get(f"/api/films/{film.digest}/{view}").content
        picture = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE)
        assert np.median(abs(picture[: len(upright)] / 255 - upright)) < 0.02
    assert "did not make these scores" in site.http.get(f"/studies/{film.study_id}").text


@pytest.mark.parametrize("content", [None, b"", b"no picture"])
def test_lost_or_damaged_copy_is_not_found(site, content):
    film = site.add("A1")
    if content is not None:
        site.store.folder.keep_reduced(film.digest, content)
    for view in ("thumbnail", "image", "evidence?finding=effusion"):
        assert site.http.get(f"/api/films/{film.digest}/{view}").status_code == 404


@given(st.booleans(), st.booleans(), st.booleans(), st.floats(0, 0.6), st.floats(0, 0.6))
def test_box_on_the_picture_covers_the_same_points_in_the_file(mirror, flip, transposed, x, y):
    across, down = (0.1, 0.8)[:: -1 if mirror else 1], (0.3, 1)[:: -1 if flip else 1]
    frame, box = Frame(*across, *down, transposed), Region(x, y, 0.3, 0.2)
    points = np.random.default_rng(0).random((2, 500))
    in_file = box.in_file(frame).gaps(*frame.in_file(*points))
    assert np.array_equal(in_file == 0, box.gaps(*points) == 0)


def test_page_says_when_the_node_cannot_assess(store):
    with site_of(store, trouble="the disk is low") as site:
        page = site.http.get("/").text
    banner = next(line for line in page.splitlines() if 'id="unwell"' in line)
    assert "the disk is low" in banner
    assert "hidden" not in banner


def test_openapi_describes_the_api_and_not_the_pages(site):
    schema = site.get("/api/openapi.json")
    assert {"/api/studies", "/api/read"} <= schema["paths"].keys()
    assert all(path.startswith(("/api/", "/healthz")) for path in schema["paths"])
    assert site.http.get("/docs").status_code == 404
