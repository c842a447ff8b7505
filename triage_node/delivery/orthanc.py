"""The priority as a label on the study in Orthanc."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from triage_node.archive.search import Archive
from triage_node.delivery.channel import Channel, RefusedError, Send, WithheldError
from triage_node.delivery.orthanc_api import Api
from triage_node.model.assessment import Priority
from triage_node.settings import Settings
from triage_node.store import Store, orthanc_labels
from triage_node.store.orthanc_labels import StudyKey
from triage_node.store.outbox import Message
from triage_node.store.results import Result

LABELS = {priority: f"triage-{priority.replace('_', '-')}" for priority in Priority}

# A modality may send to the node first. A study is waited for this long, and this many times.
_PATIENCE_SECONDS = 3600
_LEAST_TRIES = 5


class LabelChannel:
    """A message says only which studies to look at, so retries in any order end the same."""

    def __init__(self, api: Api) -> None:
        self.address = f"orthanc://{api.place}"
        self._api = api

    def wants(self, result: Result, told: bool) -> bool:
        return told or not result.film.is_prior

    @contextmanager
    def call(self, archive: Archive) -> Iterator[Send]:
        with self._api.connected():
            yield partial(self._send, archive.store)

    def cut(self) -> None:
        self._api.cut()

    def check(self) -> str:
        with self._api.connected() as version:
            return f"it is Orthanc {version}, and has labels"

    def _send(self, store: Store, message: Message) -> None:
        with store.read() as db:
            studies = orthanc_labels.studies_of(db, message.film_id)
        settled = [self._bring_up_to_date(store, study) for study in studies]
        if all(settled[:1]):  # a study that the film has left may well be gone
            return
        is_recent = time.time() < message.received_at + _PATIENCE_SECONDS
        if is_recent or message.failures + 1 < _LEAST_TRIES:
            raise RefusedError("the study is not in Orthanc yet")
        raise WithheldError("the study never reached Orthanc")

    def _bring_up_to_date(self, store: Store, study: StudyKey) -> bool:
        """False if the study should have a label, and Orthanc does not hold it."""
        found = self._api.find(study)
        while True:
            priority = _priority(store, study)
            for orthanc_id in found:
                self._relabel(orthanc_id, LABELS[priority] if priority else None)
            # If it has changed, another node may have written a label that this one just removed.
            if priority == _priority(store, study):
                return bool(found) or priority is None

    def _relabel(self, orthanc_id: str, label: str | None) -> None:
        """The new one first, so that the study is never missing from every filter."""
        if label:
            self._api.add_label(orthanc_id, label)
        for old in self._api.labels(orthanc_id):
            if old != label and old in LABELS.values():
                self._api.remove_label(orthanc_id, old)


def channels(settings: Settings) -> list[Channel]:
    return [LabelChannel(Api(settings.orthanc_url, settings))] if settings.orthanc_url else []


def _priority(store: Store, study: StudyKey) -> Priority | None:
    with store.read() as db:
        return orthanc_labels.priority(db, study)
