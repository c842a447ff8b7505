import random
from dataclasses import replace

import pytest

from tests.exams import assessed, blank, settle
from triage_node.model.assessment import Priority
from triage_node.store import audit, erasure, films, listing
from triage_node.store.catalogue import Catalogue, Level
from triage_node.store.identity import KEYWORDS, Identity


def admit(db, digest, identity, size=1):
    return films.admit(db, digest, identity, size=size, called_chest=True, now=0, quiet_seconds=1)


def test_overlong_values_are_kept_and_still_tell_patients_apart(store):
    noise = "".join(map(chr, random.Random(0).choices(range(0x20000, 0x2A000), k=5000)))
    one = Identity(**dict.fromkeys(KEYWORDS, noise))
    with store.write() as db:
        first = admit(db, "1", one)
        second = admit(db, "2", replace(one, patient_id=f"{noise}2"))
        shown = [audit.Disclosure(noise, noise, noise)]
        audit.add(db, audit.Inquiry(0, "PACS", "here", "find", {}, shown))
        assert films.get(db, first).study_id != films.get(db, second).study_id
        assert [film.id for film in erasure.of_patient(db, noise, None)] == [first]
        assert len(list(audit.read(db, patient_id=noise))) == 1


@pytest.mark.parametrize("text", ["a\0b", "a\ud800b"], ids=["nul", "surrogate"])
def test_text_that_a_database_cannot_hold_is_stored_and_found(store, text):
    with store.write() as db:
        admit(db, "1", Identity(**dict.fromkeys(KEYWORDS, text)))
        admit(db, "2", Identity(**dict.fromkeys(KEYWORDS, "a")))
        audit.add(db, audit.Inquiry(0, text, text, "find", {"PatientID": text}))
        for key in (text, f"{text}*"):
            (found,) = Catalogue(with_reports=True).find(db, Level.IMAGE, {"PatientID": key}, 9)
            assert found.digest == "1"
        assert next(audit.read(db)).terms == {"PatientID": text}


def test_numbers_have_64_bits(store):
    with store.write() as db:
        assert admit(db, "1", Identity.of(blank()), size=2**40)
        assert listing.places(db, [2**62]) == {}
        assert listing.deliveries(db, 2**62) == []


@pytest.mark.parametrize(("finding", "count"), [("effusion", 1), ("a, {b}", 0), ("null", 0)])
def test_name_of_a_finding_is_text_in_a_filter(store, finding, count):
    settle(store, blank(), assessed(Priority.HIGH), report_to=[])
    with store.read() as db:
        page = listing.page(db, listing.Filter(finding=finding), listing.Clock(1, 0, 9), 0, 9)
    assert len(page.study_ids) == count
