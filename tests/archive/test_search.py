import numpy as np
import pytest

from tests.exams import admit, assessed, blank, bundled, settle, study_of
from triage_node.archive.search import Archive, NoQueryFilmError
from triage_node.model.assessment import CHEST_LATERAL, Assessment
from triage_node.store import cases, results
from triage_node.store.cases import Selection


def add(store, share, dictionary=None, **attributes):
    film = blank(**attributes)
    settle(store, film, assessed(histogram=[share, 1 - share]), dictionary=dictionary)
    return film


def search(store, query):
    return Archive(store, bundled()).similar(Selection(study_uid=[query.StudyInstanceUID]))


def found(store, query):
    return [match.result.film.identity.instance_uid for match in search(store, query)]


def test_ten_nearest_are_those_of_the_plain_formula(store):
    histograms = np.random.default_rng(0).dirichlet(np.ones(50), 40)
    studies = [0, 0, *np.random.default_rng(1).integers(1, 20, 38)]
    heads = [blank() for _ in range(20)]
    for study, histogram in zip(studies, histograms, strict=True):
        settle(store, blank(**study_of(heads[study])), assessed(histogram=histogram))

    nearest = {}
    for study, histogram in zip(studies[2:], histograms[2:], strict=True):
        distance = min(abs(histogram - query).sum() for query in histograms[:2])
        nearest[study] = min(distance, nearest.get(study, 2))
    expected = sorted(nearest, key=nearest.get)[:10]

    matches = search(store, heads[0])
    assert [m.result.film.identity.study_uid for m in matches] == [
        heads[study].StudyInstanceUID for study in expected
    ]
    assert [m.distance for m in matches] == pytest.approx([nearest[s] for s in expected], abs=2e-4)


def test_patient_is_an_id_with_its_issuer(store):
    query = add(store, 0.5, PatientID="1", IssuerOfPatientID="A")
    add(store, 0.5, PatientID="1", IssuerOfPatientID="A")
    namesake = add(store, 0.5, PatientID="1", IssuerOfPatientID="B")
    assert found(store, query) == [namesake.SOPInstanceUID]


def test_films_without_an_id_are_different_patients(store):
    query, other = add(store, 0.5, PatientID=""), add(store, 0.5, PatientID="")
    assert found(store, query) == [other.SOPInstanceUID]


def test_other_dictionaries_categories_and_corrected_films_are_left_out(store):
    query, far, corrected = add(store, 0.5), add(store, 0.1), add(store, 0.5)
    add(store, 0.5, dictionary="other words")
    lateral = Assessment.declined("lateral", CHEST_LATERAL, [0.5, 0.5])
    settle(store, blank(), lateral)
    settle(store, blank(**study_of(query)), lateral)
    with store.write() as db:
        (old,), (new,) = (results.of_instance(db, f.SOPInstanceUID) for f in (corrected, far))
        results.replace(db, old.film, by=new.film)
        cases.remove(db, old.film.id)
    assert found(store, query) == [far.SOPInstanceUID]


def test_query_without_a_film_says_why(store):
    unknown, unreadable, queued = blank(), blank(), blank()
    settle(store, unreadable, Assessment.declined("cut short"))
    shared = add(store, 0.5)
    add(store, 0.5, StudyInstanceUID=shared.StudyInstanceUID)
    admit(store, queued)
    for query, message in [
        (unknown, "no such study"),
        (unreadable, "could be read"),
        (queued, "still queued"),
        (shared, "several patients"),
    ]:
        with pytest.raises(NoQueryFilmError, match=message):
            search(store, query)
