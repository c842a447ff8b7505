import socket
from dataclasses import replace

import numpy as np
import pytest

from tests.exams import admit, assessed, blank, bundled, chest, claim, settle
from triage_node.archive.erasing import erase
from triage_node.archive.search import Archive
from triage_node.housekeeping.membership import Role
from triage_node.housekeeping.upkeep import Upkeep
from triage_node.settings import Settings
from triage_node.store import cases, erasure, results
from triage_node.store.cases import Selection
from triage_node.worker.examine import Examiner


def examined(store):
    film_id = admit(store, chest())
    Examiner(store, bundled(), Settings()).examine(claim(store))
    return film_id


def case_after_upkeep(store, film_id, model, role=None):
    upkeep = Upkeep(Archive(store, model), role)
    while upkeep.step():
        pass
    with store.read() as db:
        return cases.of_film(db, film_id)


def test_cases_are_scored_again_by_a_model_with_the_same_dictionaries(store):
    film_id = examined(store)
    case = case_after_upkeep(store, film_id, replace(bundled(), findings=None, identity="new"))
    assert (case.model, case.scores) == ("new", {})
    case = case_after_upkeep(store, film_id, bundled())
    assert (case.model, list(case.scores)) == (bundled().identity, bundled().finding_names)
    with store.read() as db:
        assert results.of_film(db, film_id).model == bundled().identity


@pytest.mark.parametrize("state", [{"is_unanimous": False}, {"leads": lambda: False}])
def test_only_a_leader_whose_model_all_have_encodes_again(store, other_model, state):
    vars(role := Role()).update(state)
    case = case_after_upkeep(store, examined(store), other_model, role)
    assert case.dictionary == bundled().encoder.identity


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_each_machine_has_its_own_index_and_an_erasure_reaches_all(store, monkeypatch):
    histogram = np.random.default_rng(0).dirichlet(np.ones(16))
    settle(store, blank(PatientID="A"), assessed(histogram=histogram))
    query, stays = (settle(store, blank(), assessed(histogram=[0.5, 0.5])).film for _ in range(2))
    archives = []
    for host in ("north", "south"):
        monkeypatch.setattr(socket, "gethostname", lambda host=host: host)
        archives.append(archive := Archive(store, bundled()))
        archive.feed.catch_up()
        archive.feed.drop_others()
    roots = np.rint(np.sqrt(histogram) * 65535).astype("<u2").tobytes()

    def copies():
        return [roots in path.read_bytes() for path in store.folder.index.glob("*/histograms")]

    assert copies() == [True, True]
    erase(archives[0], lambda db: erasure.of_patient(db, "A", None))
    assert copies() == [False, False]
    found = archives[1].similar(Selection(study_uid=[query.identity.study_uid]))
    assert [match.result.film for match in found] == [stays]
