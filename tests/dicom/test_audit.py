import json
import subprocess
from functools import partial

import pytest
from pydicom import Dataset
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind as Find

from tests.callers import call
from tests.exams import assessed, blank, settle
from tests.nodes import COMMAND, LOOPBACK, environment
from triage_node.store import audit
from triage_node.store.audit import Disclosure, Inquiry

pytestmark = pytest.mark.filterwarnings("ignore:Invalid value for VR")


@pytest.fixture
def films(store):
    """A query film, its nearest case, and another."""
    films = [blank(AccessionNumber="A1"), blank(IssuerOfPatientID="WARD"), blank()]
    for film, histogram in zip(films, [[1, 0], [0.9, 0.1], [0, 1]], strict=True):
        settle(store, film, assessed(histogram=histogram))
    return films


def ask(port, accession_number):
    query = Dataset()
    query.QueryRetrieveLevel, query.AccessionNumber = "STUDY", accession_number
    with call(port, Find, calling="VIEWER", called="TRIAGE_SIMILAR") as association:
        return [status.Status for status, _ in association.send_c_find(query, Find)]


def record(store, **filters):
    with store.read() as db:
        return list(audit.read(db, **filters))


def run_audit(folder, *options, url=None):
    command = [COMMAND, "audit", "--data-dir", folder, *options]
    env = environment(TZ="UTC", TRIAGE_DATABASE_URL=url or "")
    return subprocess.run(command, env=env, capture_output=True, text=True)


def test_record_says_who_asked_what_and_whose_studies_they_saw(serve, store, films):
    assert ask(serve(), "A1") == [0xFF00, 0xFF00, 0]
    (inquiry,) = record(store)
    assert (inquiry.who, inquiry.address, inquiry.action) == ("VIEWER", LOOPBACK, "similar")
    assert (inquiry.terms, inquiry.fault) == ({"AccessionNumber": "A1"}, None)
    assert inquiry.shown == (
        Disclosure(films[1].PatientID, "WARD", films[1].StudyInstanceUID),
        Disclosure(films[2].PatientID, "", films[2].StudyInstanceUID),
    )


def test_failed_query_is_recorded_with_its_cause(serve, store):
    assert ask(serve(), "A2") == [0xC000]
    (inquiry,) = record(store)
    assert (inquiry.terms, inquiry.shown) == ({"AccessionNumber": "A2"}, ())
    assert "no such study" in inquiry.fault


def test_query_that_cannot_be_recorded_gets_no_answers(serve, store, films):
    with store.write() as db:
        db.exec_driver_sql("DROP TABLE disclosures")
    assert ask(serve(), "A1") == [0xA700]


def test_command_filters_by_time_and_patient_and_prints_one_line_for_each(store, database_url):
    one, two = Disclosure("P1", "", "1.1"), Disclosure("P2", "", "1.2")
    with store.write() as db:
        for day, text, shown in [(0, "A", [one]), (2, "B\n\x1b[2J山", [one, two]), (3, "C", [])]:
            audit.add(db, Inquiry(day * 86400, "V", LOOPBACK, "similar", {"Key": text}, shown))

    run = partial(run_audit, store.folder.root, url=database_url)
    assert run("--since", "1970-01-02").stdout.splitlines() == [
        r"1970-01-03T00:00:00+00:00  V@127.0.0.1  similar  Key=B\n\x1b[2J山  shown: P1, P2",
        r"1970-01-04T00:00:00+00:00  V@127.0.0.1  similar  Key=C",
    ]
    entry = json.loads(run("--patient", "P2", "--json").stdout)
    assert entry["terms"] == {"Key": "B\n\x1b[2J山"}
    assert entry["shown"] == [vars(one), vars(two)]


def test_command_does_not_pass_off_a_wrong_folder_as_an_empty_record(tmp_path):
    done = run_audit(tmp_path / "mistyped")
    assert (done.returncode, done.stdout) == (1, "")
    assert "no node's data" in done.stderr
    assert not (tmp_path / "mistyped").exists()
