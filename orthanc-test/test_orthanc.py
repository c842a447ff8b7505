"""A film's whole way: into Orthanc, on to the node, and back as a report."""

import subprocess
from uuid import uuid4

import pytest
from pydicom import dcmread, uid
from pydicom.data import get_testdata_file

from tests.films import chest, film
from tests.needs import program
from tests.nodes import wait_for
from triage_node.delivery.report import describe_report

ASSESSED = ("TRIAGE STAT", "TRIAGE HIGH", "TRIAGE ROUTINE")


def of_new_patient(dataset):
    """Fresh identifiers, so that the tests can run again on the same containers."""
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        setattr(dataset, keyword, uid.generate_uid())
    dataset.PatientID = dataset.AccessionNumber = uuid4().hex[:16]
    return dataset


def real_chest(name="RG1_UNCR.dcm"):
    return of_new_patient(dcmread(get_testdata_file(name, download=False)))


@pytest.mark.parametrize("name", ["RG1_UNCR.dcm", "RG1_J2KR.dcm"])
def test_uploaded_film_comes_back_as_a_valid_report_in_its_study(name, orthanc, tmp_path):
    source = real_chest(name)
    instance = orthanc.upload(source)
    report = orthanc.report_on(source)

    assert report.SeriesDescription.startswith(ASSESSED)
    assert "Pneumothorax" in describe_report(report)
    assert len(orthanc.get(f"/instances/{instance}/study").json()["Series"]) == 2
    report.save_as(tmp_path / "report")
    verdict = subprocess.run([program("dciodvfy"), tmp_path / "report"], capture_output=True)
    assert b"ComprehensiveSR" in verdict.stderr
    assert b"Error" not in verdict.stderr


@pytest.mark.parametrize("key", ["StudyInstanceUID", "AccessionNumber"])
def test_query_lists_similar_cases_of_other_patients_nearest_first(key, orthanc):
    asked, twin = (of_new_patient(film(chest()[20:, 10:])) for _ in range(2))
    cases = [real_chest(), twin, asked]
    for case in cases:
        orthanc.upload(case)
    for case in cases:
        orthanc.report_on(case)

    answers = orthanc.similar(**{key: asked[key].value}, PatientID="")
    patients = [answer["PatientID"] for answer in answers]
    ranks, distances = zip(*(a["StudyDescription"].split()[:2] for a in answers), strict=True)
    assert asked.PatientID not in patients
    assert distances[patients.index(twin.PatientID)] == "d=0.000" != distances[-1]
    assert list(distances) == sorted(distances)
    assert ranks[:2] == ("#01", "#02")


def test_options_of_a_similarity_query_pass_through_and_an_answer_can_be_retrieved(orthanc):
    asked, twin = (of_new_patient(film(chest()[40:, 30:])) for _ in range(2))
    instances = [orthanc.upload(case) for case in (asked, twin)]
    for case in (asked, twin):
        orthanc.report_on(case)
    orthanc.http.delete(f"/instances/{instances[1]}").raise_for_status()

    keys = {"AccessionNumber": asked.AccessionNumber}
    options = "roi=0,0.5,1,0.5 order=l1 top=1"
    (answer,), path = orthanc.query("similar", "Study", StudyDescription=options, **keys)
    assert answer["StudyDescription"].startswith("#01 d=0.000 model: ")
    orthanc.post(f"{path}/answers/0/retrieve", content="ORTHANC")
    tags = orthanc.get(f"/instances/{instances[1]}/simplified-tags").json()
    assert tags["StudyInstanceUID"] == answer["StudyInstanceUID"]


def test_lost_report_is_found_on_the_node_and_retrieved(orthanc):
    source = of_new_patient(film(chest(), StudyDate="20250304"))
    orthanc.upload(source)
    report = orthanc.report_on(source)
    orthanc.http.delete(f"/instances/{orthanc.upload(report)}").raise_for_status()

    patient = {"PatientID": source.PatientID}
    (found,), _ = orthanc.query("triage", "Patient", NumberOfPatientRelatedInstances="", **patient)
    assert found["NumberOfPatientRelatedInstances"] == "2"
    (study,), _ = orthanc.query("triage", "Study", ModalitiesInStudy="SR", **patient)
    assert study["StudyInstanceUID"] == source.StudyInstanceUID
    assert not orthanc.query("triage", "Series", StudyDate="-20250303", **patient)[0]
    keys = {"StudyDate": "20250304-", "SeriesDescription": "TRIAGE *"}
    (series,), path = orthanc.query("triage", "Series", **keys, **patient)
    assert series["SeriesDescription"] == report.SeriesDescription

    orthanc.post(f"{path}/answers/0/retrieve", content="ORTHANC")
    assert orthanc.report_on(source) == report


def test_only_radiographs_are_forwarded_so_a_report_cannot_loop(orthanc):
    first = of_new_patient(film())
    orthanc.upload(first)
    report = orthanc.report_on(first)
    returned = orthanc.upload(report)  # the same instance that the node sent
    report.SOPInstanceUID = uid.generate_uid()
    imported = orthanc.upload(report)
    ct = orthanc.upload(of_new_patient(film(SOPClassUID=uid.CTImageStorage, Modality="CT")))
    capture = orthanc.upload(of_new_patient(film(SOPClassUID=uid.SecondaryCaptureImageStorage)))

    wait_for(lambda: capture in orthanc.routed())  # the script sees instances in their order
    assert not orthanc.routed() & {returned, imported, ct}
