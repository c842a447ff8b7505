from dataclasses import replace

import numpy as np
import pytest

from tests import films
from tests.exams import admit, assessed, blank, bundled, settle, study_of
from triage_node.archive.query import from_files, from_store
from triage_node.archive.search import Archive, Basis, NoQueryFilmError, Order, Region
from triage_node.errors import TriageError
from triage_node.imaging import Frame, read_film, to_jpeg
from triage_node.model.assessment import CHEST_LATERAL, Assessment, Priority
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


def test_many_films_of_one_study_and_stale_keys_do_not_shorten_the_list(store, archive):
    query, crowded = add(store, 0.5), blank()
    for _ in range(5):
        add(store, 0.5, **study_of(crowded))
    gone, far = add(store, 0.45), add(store, 0.1)
    archive.feed.catch_up()
    with store.write() as db:
        cases.remove(db, results.of_instance(db, gone.SOPInstanceUID)[0].film.id)
    matches = archive.similar(Selection(study_uid=[query.StudyInstanceUID]), top=2)
    assert [match.result.film.identity.study_uid for match in matches] == [
        crowded.StudyInstanceUID,
        far.StudyInstanceUID,
    ]


def test_label_overrules_the_model_and_each_finding_says_whose_it_is(store, archive):
    query = Selection(study_uid=[add(store, 0.5).StudyInstanceUID])
    for priority, share, confirmed in [
        (Priority.HIGH, 0.4, {}),
        (Priority.HIGH, 0.5, {"effusion": False}),
        (Priority.ROUTINE, 0.3, {"effusion": True, "nodule": True}),
    ]:
        film = settle(store, blank(), assessed(priority, [share, 1 - share])).film
        archive.feed.catch_up()
        with store.write() as db:
            cases.put(db, replace(cases.of_film(db, film.id), confirmed=confirmed))
    assert [match.findings for match in archive.similar(query, finding="effusion")] == [
        {"effusion": Basis.MODEL},
        {"effusion": Basis.CONFIRMED, "nodule": Basis.CONFIRMED},
    ]


def test_default_order_prefers_the_query_s_finding_and_l1_only_looks(store, archive):
    query, alike, sharing = (
        settle(store, blank(), assessed(priority, [share, 1 - share])).film
        for priority, share in [
            (Priority.HIGH, 0.5),
            (Priority.ROUTINE, 0.5),
            (Priority.HIGH, 0.49),
        ]
    )
    selection = Selection(study_uid=[query.identity.study_uid])
    for options, expected in [({}, [sharing, alike]), ({"order": Order.L1}, [alike, sharing])]:
        assert [m.result.film for m in archive.similar(selection, **options)] == expected


def test_region_is_of_the_file_s_picture_however_that_was_cropped_and_turned(tmp_path):
    def weights(pixels, region, **header):
        read = read_film(films.save(films.film(pixels, **header), tmp_path / "film"))
        return region.weights(bundled().encoder, read.frame)

    pixels = films.chest()
    plain = weights(pixels, Region(0, 0.5, 0.4, 0.5))
    assert set(plain) == {1, 10}
    assert 0.1 < (plain == 10).mean() < 0.3
    beside_a_border = np.hstack([np.zeros_like(pixels), pixels])
    assert (weights(beside_a_border, Region(0.5, 0.5, 0.2, 0.5)) == plain).mean() > 0.995
    turned = weights(np.rot90(pixels), Region(0.5, 0.6, 0.5, 0.4), PatientOrientation=["F", "R"])
    assert (turned == plain).mean() > 0.995


@pytest.mark.parametrize(
    ("turns", "region"),
    [
        (0, Region(0, 0.5, 0.4, 0.5)),
        (1, Region(0.5, 0.6, 0.5, 0.4)),
        (2, Region(0.6, 0, 0.4, 0.5)),
        (3, Region(0, 0, 0.5, 0.4)),
    ],
)
def test_region_follows_the_turn_that_only_the_pixels_call_for(store, tmp_path, turns, region):
    model, upright = bundled(), Region(0, 0.5, 0.4, 0.5)
    path = films.save(films.film(np.rot90(films.chest(), turns)), tmp_path / "film")
    image = read_film(path).image
    kept = settle(store, blank(), model.assess(image)).film
    store.folder.keep_reduced(kept.digest, to_jpeg(image, 1024))
    stored = from_store(store, model, Selection(study_uid=[kept.identity.study_uid]))

    expected = upright.weights(model.encoder, Frame())
    for (film,) in (from_files(store, model, [path]), stored):
        assert (film.weights(model.encoder, region) == expected).mean() > 0.99
        assert (film.weights(model.encoder, upright.in_file(film.frame)) == expected).mean() > 0.99


def test_study_is_as_urgent_as_its_most_urgent_film_and_not_its_nearest(store):
    query, near = add(store, 0.5), add(store, 0.5)
    settle(store, blank(**study_of(near)), assessed(Priority.HIGH, [0.1, 0.9]))
    (match,) = search(store, query)
    assert (match.result.assessment.priority, match.study_priority) == ("routine", "high")


def test_region_favours_the_case_that_is_alike_within_it(store, archive):
    region = Region(0, 0, 0.5, 0.5)
    inside = region.weights(bundled().encoder, Frame()) > 1
    bins = [*np.flatnonzero(inside)[:2], *np.flatnonzero(~inside)[:2]]
    query, alike_within, alike_overall = (
        settle(store, blank(), assessed(histogram=np.bincount(bins, shares))).film
        for shares in ([0.25] * 4, [0.25, 0.25, 0.45, 0.05], [0.3, 0.2, 0.25, 0.25])
    )
    selection = Selection(study_uid=[query.identity.study_uid])
    assert archive.similar(selection)[0].result.film == alike_overall
    assert archive.similar(selection, region=region)[0].result.film == alike_within


@pytest.mark.parametrize("text", ["1,2,3", "100,100,50,50", "0,0,0,1", "nan,0,1,1", "a,b,c,d"])
def test_region_that_is_not_four_fractions_is_refused(text):
    with pytest.raises(TriageError, match="region"):
        Region.parse(text)
