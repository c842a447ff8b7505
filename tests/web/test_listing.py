import re
import time
from contextlib import closing

import pytest

from benchmarks.worklist import fill
from tests.web.site import site_of
from triage_node.model.assessment import Assessment, Priority
from triage_node.settings import Settings
from triage_node.store import Store, listing, results
from triage_node.store.listing import Clock, Filter, State
from triage_node.store.migrations import migrate


@pytest.fixture(scope="module")
def ward(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("ward"))
    migrate(store)
    with closing(store), site_of(store) as site:
        site.add("ROUTINE", minutes=5, PatientName="Müller^Test", PatientID="ID_7")
        site.add("UNASSESSED", Assessment.declined("it is blank"), minutes=10, PatientID="IDx7")
        site.add("HIGH", Priority.HIGH, minutes=20, StudyInstanceUID="1.2.3")
        site.add("OVERDUE", minutes=130)
        site.add("STAT", Priority.STAT)
        site.add("EXPIRED", Priority.STAT, minutes=25 * 60)
        site.add("PRIOR", Priority.STAT, is_prior=True)
        for accession in ("READ1", "READ2"):
            site.http.put(f"/api/studies/{site.add(accession).study_id}/read")
        yield site


def test_unread_studies_are_in_reading_order_and_the_others_apart(ward):
    assert ward.listed() == ["STAT", "OVERDUE", "HIGH", "UNASSESSED", "ROUTINE"]
    assert ward.listed(state="expired") == ["EXPIRED"]
    assert ward.listed(state="prior") == ["PRIOR"]
    assert ward.listed(state="read") == ["READ2", "READ1"]
    page = ward.get("/api/studies")
    assert [study["overdue"] for study in page["studies"]] == [False, True, False, False, False]
    assert page["unread"] == {"stat": 1, "high": 1, "routine": 2, "not_assessed": 1}


@pytest.mark.parametrize("state", State)
def test_page_and_api_list_the_same(ward, state):
    studies = ward.get("/api/studies", state=state.value)["studies"]
    page = ward.http.get(f"/?state={state}&q=&priority=&finding=").raise_for_status().text
    assert re.findall(r'id="study-(\d+)"', page) == [str(study["id"]) for study in studies]
    for study in studies:
        assert study["state"] == state
        assert study["accession_number"] in ward.http.get(f"/studies/{study['id']}").text


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"q": "MÜL"}, ["ROUTINE"]),
        ({"q": "müller, t"}, ["ROUTINE"]),
        ({"q": "ID_"}, ["ROUTINE"]),
        ({"q": "overd"}, ["OVERDUE"]),
        ({"q": "1.2.3"}, ["HIGH"]),
        ({"q": "%"}, []),
        ({"q": "' OR 1=1 --"}, []),
        ({"q": "read1", "state": "read"}, ["READ1"]),
        ({"priority": "routine"}, ["OVERDUE", "ROUTINE"]),
        ({"finding": "effusion"}, ["STAT", "HIGH"]),
        ({"finding": "edema"}, []),
    ],
)
def test_search_and_filters(ward, query, expected):
    assert ward.listed(**query) == expected


@pytest.mark.parametrize("state", ["unread", "read"])
def test_pages_hold_each_study_once(ward, state):
    found, offset = [], 0
    while offset is not None:
        page = ward.get("/api/studies", state=state, limit=1, offset=offset)
        found.append(page["studies"][0]["accession_number"])
        offset = page["next_offset"]
    assert found == ward.listed(state=state)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/api/studies?limit=501", 422),
        ("/api/studies?q=%00", 422),
        ("/api/studies?finding=%22", 422),
        ("/api/studies?prority=stat", 422),
        ("/api/studies/999", 404),
        (f"/api/studies/{2**64}", 422),
        (f"/api/films/{'0' * 64}/image", 404),
        ("/api/films/%00/thumbnail", 422),
    ],
)
def test_bad_request_is_refused_with_a_sentence(ward, path, status):
    answer = ward.http.get(path)
    assert answer.status_code == status
    assert isinstance(answer.json()["detail"], str)


def test_work_does_not_grow_with_the_stored_studies(tmp_path):
    filters = [Filter(state, text) for state in State for text in ("", "A000100")]
    filters += [Filter(finding="effusion"), Filter(State.READ, priority=Priority.STAT)]

    def steps(stored):
        """Of SQLite's virtual machine, for each filter."""
        counts = []
        with closing(Store(tmp_path / str(stored))) as store:
            migrate(store)
            fill(store, stored, unread=20)
            clock = Clock.at(time.time(), Settings())
            with store.read() as db:
                db.connection.set_progress_handler(lambda: counts.append(wanted), 10)
                for wanted in filters:
                    listing.version(db, clock)
                    ids = listing.page(db, wanted, clock, 0, 10).study_ids
                    results.by_study(db, ids), listing.places(db, ids)
        return {wanted: counts.count(wanted) for wanted in filters}

    few, many = steps(200), steps(4000)
    assert min(few.values()) > 0
    assert [wanted for wanted in filters if many[wanted] > 1.2 * few[wanted]] == []
