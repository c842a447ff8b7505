"""One real node, spoken to as a hospital would."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydicom import DataElement, dcmread
from pydicom.config import IGNORE
from pydicom.data import get_testdata_file
from pydicom.uid import CTImageStorage, JPEGBaseline8Bit, generate_uid
from pynetdicom import AE, build_context
from pynetdicom.sop_class import Verification

from tests import callers
from tests.exams import blank, chest, damaged
from tests.needs import program
from tests.nodes import COMMAND, LOOPBACK, Node, Pacs, environment, free_port, wait_for
from triage_node.dicom.intake import RADIOGRAPHS
from triage_node.imaging import TRANSFER_SYNTAXES

pytestmark = pytest.mark.filterwarnings("ignore:Invalid value for VR")


@pytest.fixture(scope="module")
def node(tmp_path_factory, pacs):
    settings = {
        "pacs": [f"DEAD@{LOOPBACK}:{free_port()}", pacs.address],
        "peers": [f"MODALITY@{LOOPBACK}", "VIEWER@localhost", "ELSEWHERE@127.0.0.2"],
        "quiet_seconds": 0.2,
        "workers": 2,
    }
    with Node(tmp_path_factory.mktemp("node"), **settings) as node:
        yield node


def dcmtk(name, node, called, *arguments):
    command = [program(name), "-aet", "VIEWER", "-aec", called, LOOPBACK, str(node.port)]
    subprocess.run([*command, *arguments], check=True)


def associate(node, contexts, calling="MODALITY", called="TRIAGE"):
    return AE(calling).associate(LOOPBACK, node.port, contexts, called)


def test_compressed_film_from_storescu_is_reported_in_its_study(node, pacs):
    path = get_testdata_file("RG1_J2KR.dcm")
    dcmtk("echoscu", node, "TRIAGE")
    dcmtk("storescu", node, "TRIAGE", "--propose-j2k-lossless", path)
    (report,) = pacs.reports_on(dcmread(path))
    assert report.SeriesDescription.startswith(("TRIAGE STAT", "TRIAGE HIGH", "TRIAGE ROUTINE"))


def test_film_on_several_associations_at_once_is_acknowledged_each_time_and_kept_once(node, pacs):
    film = chest()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(node.store, [film] * 8)) == [0] * 8
    pacs.reports_on(film)
    assert len(node.rows(f"SELECT 1 FROM films WHERE instance_uid = '{film.SOPInstanceUID}'")) == 1
    assert list((node.data_dir / "spool").iterdir()) == []


def test_unreadable_chest_is_kept_and_reported_as_not_assessed(node, pacs):
    film = damaged(chest(BodyPartExamined="CHEST"))
    assert node.store(film) == 0
    (report,) = pacs.reports_on(film)
    assert report.SeriesDescription.startswith("TRIAGE NOT ASSESSED")
    kept = [dcmread(path) for path in node.data_dir.glob("films/*/*")]
    assert film.PixelData in [dataset.PixelData for dataset in kept]


def test_film_that_cannot_be_stored_is_not_acknowledged(node):
    node.wait_until_assessed()
    films = node.data_dir / "films"
    moved = films.rename(node.folder / "films")
    try:
        assert node.store(blank()) == 0xA700
    finally:
        moved.rename(films)


def test_received_values_reach_neither_paths_nor_logs(node, pacs):
    film = chest(PatientName="Veiled^Name", SOPInstanceUID="../../veiled")
    film.add(DataElement("PatientBirthDate", "DA", "veiled-date", validation_mode=IGNORE))
    assert node.store(film) == 0
    pacs.reports_on(film)
    node.similar(AccessionNumber=film.AccessionNumber, PatientID=film.PatientID)
    assert not list(node.folder.parent.rglob("*veiled*"))
    log = node.log_file.read_text().lower()
    assert not [value for value in ("veiled", film.PatientID, film.AccessionNumber) if value in log]


def test_every_radiograph_is_accepted_in_every_syntax(node):
    contexts = [build_context(kind, syntax) for kind in RADIOGRAPHS for syntax in TRANSFER_SYNTAXES]
    association = associate(node, contexts)
    association.release()
    assert len(association.accepted_contexts) == len(contexts)


def test_ct_and_the_nodes_own_report_are_acknowledged_and_dropped(node, pacs):
    film = chest()
    node.store(film)
    (report,) = pacs.reports_on(film)
    report.file_meta = film.file_meta
    ct = chest(SOPClassUID=CTImageStorage, Modality="CT", BodyPartExamined="CHEST")
    before = node.rows("SELECT count(*) FROM films")
    assert [node.store(report), node.store(ct)] == [0, 0]
    assert node.rows("SELECT count(*) FROM films") == before
    wait_for(lambda: not list((node.data_dir / "spool").iterdir()))


def test_ct_that_is_offered_only_compressed_is_not_left_to_be_sent_for_ever(node):
    association = associate(node, [build_context(CTImageStorage, JPEGBaseline8Bit)])
    assert association.is_established
    association.release()


def test_radiograph_sent_in_the_context_of_a_ct_is_not_dropped(node, pacs):
    film = chest()
    with callers.associated(node.port, CTImageStorage, calling=b"MODALITY") as connection:
        connection.sendall(callers.message(film))
        assert callers.read_answer(connection).Status == 0
    assert len(pacs.reports_on(film)) == 1


def test_sender_is_not_asked_to_compress_with_loss(node):
    offered = [JPEGBaseline8Bit, TRANSFER_SYNTAXES[0]]
    association = associate(node, [build_context(RADIOGRAPHS[0], offered)])
    association.release()
    assert not association.accepted_contexts[0].transfer_syntax[0].is_compressed


@pytest.mark.parametrize(
    ("calling", "called"), [("STRANGER", "TRIAGE"), ("ELSEWHERE", "TRIAGE"), ("MODALITY", "OTHER")]
)
def test_unknown_caller_or_called_title_is_rejected(node, calling, called):
    assert associate(node, [build_context(Verification)], calling, called).is_rejected


def test_findscu_lists_other_patients_nearest_first(node, tmp_path):
    query = chest(crop=50)
    twin = chest(crop=50, PatientName="Müller^山田")
    prior = chest(crop=50, PatientID=query.PatientID)
    for film in (query, chest(crop=54), twin, prior):
        node.store(film)
    node.wait_until_assessed()
    keys = ["QueryRetrieveLevel=STUDY", f"AccessionNumber={query.AccessionNumber}"]
    keys += ["PatientName", "PatientID", "ReferringPhysicianName"]
    options = [part for key in keys for part in ("-k", key)]
    dcmtk("findscu", node, "TRIAGE_SIMILAR", "-S", "-X", "-od", tmp_path, *options)

    answers = [dcmread(path) for path in sorted(tmp_path.glob("rsp*"))]
    assert answers[0].StudyInstanceUID == twin.StudyInstanceUID
    assert answers[0].PatientName == "Müller^山田"
    assert answers[0].StudyDescription.startswith("#01 d=0.000 model: ")
    assert answers[0]["ReferringPhysicianName"].is_empty
    distances = [answer.StudyDescription.split()[1] for answer in answers]
    assert len(distances) > 1
    assert distances == sorted(distances)
    assert query.PatientID not in [answer.PatientID for answer in answers]

    by_film, _ = node.similar(QueryRetrieveLevel="IMAGE", SOPInstanceUID=query.SOPInstanceUID)
    assert by_film[0].SOPInstanceUID == twin.SOPInstanceUID


@pytest.mark.parametrize(
    ("keys", "code", "comment"),
    [
        ({"PatientID": "1", "AccessionNumber": "*"}, 0xA900, "Give a study"),
        ({"QueryRetrieveLevel": "PATIENT", "AccessionNumber": "1"}, 0xA900, "Level"),
        ({"StudyInstanceUID": generate_uid()}, 0xC000, "no such study"),
        ({"AccessionNumber": "%' OR ''='"}, 0xC000, "no such study"),
    ],
)
def test_query_that_names_no_case_fails_with_a_comment(node, keys, code, comment):
    answers, status = node.similar(**keys)
    assert (answers, status.Status) == ([], code)
    assert comment in status.ErrorComment


def test_busy_port_gets_one_clear_line(node, tmp_path):
    options = ["--data-dir", tmp_path, "--port", str(free_port())]
    command = [COMMAND, "serve", *options, "--http-port", str(node.http_port)]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert f"port {node.http_port}: Address already in use" in line


def test_node_stops_cleanly_with_stalled_callers_and_delivers_after_restart(tmp_path):
    pacs, film = Pacs(), chest()
    with Node(tmp_path, pacs=[pacs.address]) as node:
        with socket.create_connection((LOOPBACK, node.port)) as stalled:
            stalled.sendall(b"\x01\x00\x00")
            assert node.store(film) == 0
            wait_for(lambda: node.events("destination unavailable"))
            assert node.stop() == 0
        assert "Traceback" not in node.log_file.read_text()
        with pacs:
            node.start()
            (report,) = pacs.reports_on(film)
        assert node.rows("SELECT uid FROM reports") == [(report.SOPInstanceUID,)]
