from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from triage_node.archive import index as index_module
from triage_node.archive.index import Entry, Index, Probe
from triage_node.archive.likeliest import Likeliest
from triage_node.model.assessment import Finding

BINS = 300


def histograms(count, seed=0):
    """As real ones do, they vary in a few ways together, and in every bin by chance."""
    ways = np.random.default_rng(99).normal(size=(12, BINS)) / 4
    random = np.random.default_rng(seed)
    counts = random.poisson(30 * np.exp(random.normal(size=(count, 12)) @ ways))
    return np.float32(counts / counts.sum(axis=1, keepdims=True))


def entries(cases, first=1, **fields):
    fields = {"category": "chest", "patient": "someone"} | fields
    return [Entry(key, case, **fields) for key, case in enumerate(cases, first)]


def keys(index, query, count=10, **filters):
    return [key for key, _ in index.nearest([Probe(query)], count, "chest", **filters)]


@pytest.fixture
def index(tmp_path):
    return Index(tmp_path, BINS, ["effusion"])


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    index, cases = Index(tmp_path_factory.mktemp("index"), BINS, []), histograms(9000)
    for start in range(0, len(cases), 700):
        index.add(entries(cases[start : start + 700], start + 1))
    return index, cases


@pytest.mark.parametrize("region", [0, 60, BINS])
@pytest.mark.parametrize("films", [1, 3])
def test_nearest_are_those_of_the_formula(large, region, films):
    index, cases = large
    weights = np.float32(np.where(np.arange(BINS) < region, 10, 1))
    for queries in histograms(5 * films, seed=1).reshape(5, films, BINS):
        exact = np.min([np.abs(cases - query) @ weights for query in queries], axis=0)
        found = index.nearest([Probe(query, weights=weights) for query in queries], 10, "chest")
        places, distances = np.array([key - 1 for key, _ in found]), [d for _, d in found]
        assert distances == pytest.approx(np.sort(exact)[:10], rel=1e-3)
        assert distances == pytest.approx(exact[places], rel=1e-3)


def test_query_reads_a_small_part_of_the_histograms(large, monkeypatch):
    measure, counts = index_module._distances, []
    monkeypatch.setattr(
        index_module, "_distances", lambda *given: counts.append(len(given[2])) or measure(*given)
    )
    keys(large[0], histograms(1, seed=2)[0])
    assert 0 < sum(counts) < 900


@pytest.mark.parametrize("values", [1, 5, 10**6])
@pytest.mark.parametrize("left_out", [0, 0.99, 1])
def test_likeliest_are_those_of_a_full_sort_however_many_tie(values, left_out):
    random = np.random.default_rng(0)
    estimates = np.float32(random.integers(values, size=20_000))
    estimates[random.random(20_000) < left_out] = np.inf
    expected = np.argsort(estimates, kind="stable")[: np.isfinite(estimates).sum()]
    likeliest = Likeliest(estimates)
    for count in (1, 400, 3000, 30_000):
        assert np.array_equal(likeliest.first(count), expected[:count])


def test_asking_for_more_than_there_are_lists_each_case_once(large):
    assert sorted(keys(large[0], large[1][0], count=10_000)) == list(range(1, 9001))


def test_only_cases_of_the_category_the_finding_and_other_patients_are_listed(index):
    cases = histograms(4)
    index.add(entries(cases[:1], 1, findings=["edema", "hernia"]))
    index.add(entries(cases[1:2], 2, findings=["hernia"], patient="self"))
    index.add(entries(cases[2:3], 3, findings=["hernia"], category="hand"))
    index.add(entries(cases[3:], 4, findings=["edema"]))
    assert keys(index, cases[0], without_patients=["self"], finding="hernia") == [1]
    assert sorted(keys(index, cases[0])) == [1, 2, 4]


def test_case_that_lacks_the_query_s_finding_is_farther_but_not_the_reverse(index):
    (case,), ill, well = histograms(1), {"effusion": Finding(1, 0.1)}, {"effusion": Finding(0, 0.1)}
    index.add([*entries([case], 1, scores=well), *entries([case], 2, scores=ill)])

    def distances(scores):
        return dict(index.nearest([Probe(case, scores)], 2, "chest"))

    assert distances(ill) == pytest.approx({1: index_module._PENALTY, 2: 0}, abs=1e-3)
    assert distances(well) == distances({}) == pytest.approx({1: 0, 2: 0}, abs=1e-3)


def test_what_one_process_adds_another_finds_at_once_and_none_adds_twice(index, tmp_path):
    cases = histograms(700)
    assert keys(index, cases[0]) == []

    def add_all(_):
        other = Index(tmp_path, BINS, ["effusion"])
        for start in range(0, 700, 100):
            other.add(entries(cases[start : start + 100], start + 1))

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(add_all, range(3)))
    found = keys(index, cases[-1], count=1000)
    assert (found[0], sorted(found)) == (700, list(range(1, 701)))


def test_erased_case_is_gone_from_results_and_from_the_files(index, tmp_path):
    cases = histograms(3)
    index.add(entries(cases))
    stored = np.rint(np.sqrt(cases[1]) * 65535).astype(np.uint16).tobytes()
    assert stored in (tmp_path / "histograms").read_bytes()
    index.erase([2])
    assert sorted(keys(index, cases[1])) == [1, 3]
    assert stored not in (tmp_path / "histograms").read_bytes()


def test_histograms_cut_under_an_open_index_give_an_error_and_no_distances(index, tmp_path):
    index.add(entries(histograms(5)))
    (tmp_path / "histograms").write_bytes(b"cut")
    with pytest.raises(OSError, match="cannot be read"):
        keys(index, histograms(1)[0])


@pytest.mark.parametrize("name", ["rows", "histograms"])
def test_index_with_a_cut_file_starts_afresh(index, tmp_path, name):
    index.add(entries(histograms(5)))
    (tmp_path / name).write_bytes(b"cut")
    again = Index(tmp_path, BINS, ["effusion"])
    assert again.last_key == 0
    again.add(entries(histograms(2)))
    assert keys(again, histograms(2)[1]) == [2, 1]
