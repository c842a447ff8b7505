"""Films to send to a node, and short cuts for filling a store without one."""

from copy import deepcopy
from dataclasses import replace
from functools import cache
from hashlib import sha256
from uuid import uuid4

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.data import get_testdata_file
from pydicom.uid import ComputedRadiographyImageStorage, generate_uid

from triage_node.delivery.report import build_report
from triage_node.imaging import Frame, read_image
from triage_node.model.assessment import CHEST_FRONTAL, Assessment, Finding, Priority
from triage_node.model.file import load_model
from triage_node.store import cases, films, jobs, reports, results, worklist
from triage_node.store.cases import Case
from triage_node.store.identity import Identity, called_chest
from triage_node.store.results import Result

URGENCY = {Priority.ROUTINE: 0.5, Priority.HIGH: 1.5, Priority.STAT: 2.5}


@cache
def _pixels(name):
    return np.rint(read_image(get_testdata_file(name)) * 4095).astype(np.uint16)


def _film(pixels, attributes):
    film = Dataset()
    film.file_meta = FileMetaDataset()
    film.set_pixel_data(pixels, "MONOCHROME2", bits_stored=12)
    film.SpecificCharacterSet = "ISO_IR 192"
    film.SOPClassUID = ComputedRadiographyImageStorage
    film.StudyInstanceUID, film.SeriesInstanceUID = generate_uid(), generate_uid()
    film.Modality = "CR"
    film.PatientName = "Test^Patient"
    film.PatientID, film.AccessionNumber = uuid4().hex, uuid4().hex[:16]
    film.update(attributes)
    return film


def chest(crop=0, **attributes):
    """A real frontal chest in a new study of a new patient, less `crop` pixels at two edges."""
    return _film(_pixels("RG1_UNCR.dcm")[crop:, crop:], attributes)


def leg(**attributes):
    return _film(_pixels("RG3_UNCR.dcm"), attributes)


def blank(**attributes):
    """A tiny film, for tests that need only a header."""
    return _film(np.zeros((2, 2), np.uint16), attributes)


def damaged(film):
    return altered(film, PixelData=film.PixelData[:1000])


def altered(film, **attributes):
    copy = deepcopy(film)
    copy.update(attributes)
    return copy


def study_of(film):
    """The attributes that put another film in the same study."""
    return {k: film.get(k) for k in ("PatientID", "StudyInstanceUID", "AccessionNumber")}


def admit(store, film, now=0, **flags):
    """Do what intake does, with a quiet period of 30 s."""
    spooled = store.folder.spool / "film"
    film.save_as(spooled, enforce_file_format=True)
    size = spooled.stat().st_size
    digest = sha256(spooled.read_bytes()).hexdigest()
    store.folder.keep_film(spooled, digest)
    with store.write() as db:
        identity, named = Identity.of(film), called_chest(film)
        return films.admit(
            db, digest, identity, size=size, called_chest=named, now=now, quiet_seconds=30, **flags
        )


def claim(store, now=0):
    """Lease a job for 10 s."""
    with store.write() as db:
        return jobs.claim(db, now, 10)


@cache
def bundled():
    return load_model()


def assessed(priority=Priority.ROUTINE, histogram=None):
    findings = {"effusion": Finding(0.1 if priority == Priority.ROUTINE else 0.9, 0.5)}
    return Assessment(CHEST_FRONTAL, priority, URGENCY[priority], findings, histogram=histogram)


def settle(store, film, assessment, *, dictionary=None, report_to=None, **arrival):
    """Admit a film and give it a chosen outcome. A short histogram is filled up with zeros."""
    admit(store, film, **arrival)
    job = claim(store)
    with store.write() as db:
        jobs.finish(db, job)
        result = Result(films.get(db, job.film_id), assessment, "test")
        results.add(db, result, now=0)
        if assessment.histogram is not None:
            encoder = bundled().encoder
            case = Case.of(result.film, dictionary or encoder.identity, assessment, Frame())
            filling = len(encoder.widths) - len(case.histogram)
            cases.put(db, replace(case, histogram=np.pad(case.histogram, (0, filling))))
        if report_to is not None:
            uid = generate_uid()
            content = reports.encode(build_report(film, assessment, "test", uid=uid))
            reports.add(db, result, uid, content, map(str, report_to))
            worklist.refresh(db, result.film.study_id)
    return result
