"""The pages and the API in this process, on a store that a test fills."""

import time
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import numpy as np

from benchmarks.worklist import serving
from tests.exams import assessed, blank, bundled, settle
from triage_node.archive.search import Archive
from triage_node.model.assessment import Priority
from triage_node.store import Store, audit


@contextmanager
def site_of(store, **settings):
    with serving(Archive(store, bundled()), **settings) as http:
        yield Site(store, http)


@dataclass
class Site:
    store: Store
    http: httpx.Client

    def add(self, accession, outcome=Priority.ROUTINE, minutes=0, is_prior=False, **attributes):
        """A reported film that came so many minutes ago."""
        if isinstance(outcome, Priority):
            outcome = assessed(outcome, np.array([0.5, 0.5], np.float32))
        film = blank(AccessionNumber=accession, **attributes)
        arrival = {"now": time.time() - 60 * minutes, "is_prior": is_prior}
        return settle(self.store, film, outcome, report_to=[], **arrival).film

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def listed(self, **query):
        return [study["accession_number"] for study in self.get("/api/studies", **query)["studies"]]

    def audited(self):
        """Each record's action, with the IDs of the patients that it names."""
        with self.store.read() as db:
            return [(it.action, [study.patient_id for study in it.shown]) for it in audit.read(db)]
