"""The node's peers in a fault run: modalities that resend, and a PACS that can misbehave."""

import queue
import random
import socket
import threading
import time
from collections import defaultdict
from contextlib import suppress
from itertools import cycle

import numpy as np
from pydicom import uid
from pynetdicom import AE, evt

from tests.films import chest, film
from tests.nodes import LOOPBACK

SUCCESS, OUT_OF_RESOURCES = 0x0000, 0xA700
SHAPE = (256, 240)


def lasting_port():
    """A free port below those of outgoing connections, one of which could take it in an outage."""
    for port in random.sample(range(20_000, 32_000), 20):
        with suppress(OSError), socket.create_server((LOOPBACK, port)):
            return port
    raise OSError("found no free port")


def is_damaged(number):
    return number % 25 == 24


def study_uid(number):
    return f"2.25.1{number}"


def numbered_film(number):
    """A small chest with noise of its own, in a study of its own. The same on every call."""
    noise = np.random.default_rng(number).integers(0, 8, SHAPE, np.uint16)
    dataset = film(
        chest(*SHAPE) + noise,
        PatientID=f"P{number}",
        StudyInstanceUID=study_uid(number),
        SeriesInstanceUID=f"2.25.2{number}",
        SOPInstanceUID=f"2.25.3{number}",
    )
    if is_damaged(number):
        dataset.PixelData = dataset.PixelData[:1000]
    return dataset


def _no_delay(event):
    event.assoc.dul.socket.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


class Modalities:
    """Senders that share the films. Each sends its film until a node answers success.

    Each attempt goes to the next of the ports, as through a load balancer.
    """

    def __init__(self, count, *ports):
        self._ports = cycle(ports)
        self.acknowledged = {}  # film → the port that took it, and when
        self.resent = 0
        self._films = queue.SimpleQueue()
        self._stop = threading.Event()
        self._threads = [
            threading.Thread(target=self._work, args=[f"MODALITY{n}"], daemon=True)
            for n in range(count)
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for _ in self._threads:
            self._films.put(None)

    def send(self, numbers):
        for number in numbers:
            self._films.put(number)

    def _work(self, title):
        ae = AE(title)
        ae.add_requested_context(uid.ComputedRadiographyImageStorage, uid.ExplicitVRLittleEndian)
        for number in iter(self._films.get, None):
            while self._store(ae, port := next(self._ports), numbered_film(number)) != SUCCESS:
                if self._stop.wait(0.5):
                    return
                self.resent += 1
            self.acknowledged[number] = port, time.monotonic()

    def _store(self, ae, port, dataset):
        handlers = [(evt.EVT_CONN_OPEN, _no_delay)]
        with suppress(RuntimeError, OSError):  # there is no association, or no longer
            association = ae.associate(LOOPBACK, port, ae_title="TRIAGE", evt_handlers=handlers)
            status = association.send_c_store(dataset).get("Status")
            association.release()
            return status
        return None


class Pacs:
    """Notes each report that reaches it. Only one that it answers with success is filed."""

    def __init__(self):
        self.port = lasting_port()
        self.address = f"PACS@{LOOPBACK}:{self.port}"
        self.status = SUCCESS  # None: it hangs up without an answer
        self.seen = defaultdict(set)  # study → the UIDs of its reports
        self.filed = {}  # study → when its first report was filed
        self.headlines = {}
        self.arrivals = 0
        self._ae = AE("PACS")
        self._ae.add_supported_context(uid.ComprehensiveSRStorage)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def in_use(self):
        return bool(self._ae.active_associations)

    def start(self):
        handlers = [(evt.EVT_C_STORE, self._receive), (evt.EVT_CONN_OPEN, _no_delay)]
        self._server = self._ae.start_server(
            (LOOPBACK, self.port), block=False, evt_handlers=handlers
        )

    def stop(self):
        with suppress(ValueError):  # it was stopped already
            self._server.shutdown()
        for association in self._ae.active_associations:
            association.abort(block=False)

    def _receive(self, event):
        report, status = event.dataset, self.status
        self.arrivals += 1
        self.seen[report.StudyInstanceUID].add(report.SOPInstanceUID)
        if status is None:
            event.assoc.abort()
            return OUT_OF_RESOURCES
        if status == SUCCESS:
            self.headlines[report.StudyInstanceUID] = report.SeriesDescription
            self.filed.setdefault(report.StudyInstanceUID, time.monotonic())
        return status
