import socket
from contextlib import contextmanager
from unittest.mock import Mock

import pytest
from pydicom.uid import ExplicitVRLittleEndian as Explicit
from pydicom.uid import ImplicitVRLittleEndian as Implicit
from sqlalchemy import update

from tests.exams import admit, assessed, blank, settle, study_of
from tests.nodes import LOOPBACK, Pacs, wait_for
from triage_node.archive.search import Archive
from triage_node.delivery import sender as sending
from triage_node.delivery.sender import senders_for
from triage_node.model.assessment import Priority
from triage_node.model.file import load_model
from triage_node.network import associate
from triage_node.peers import Destination
from triage_node.settings import Settings
from triage_node.store import outbox
from triage_node.store.schema import reports


def queue(store, address, *priorities):
    for priority in priorities:
        settle(store, blank(), assessed(priority), report_to=[Destination.parse(address)])


def waiting(store):
    with store.read() as db:
        return sum(backlog.count for backlog in outbox.waiting(db).values())


def deliver_all(store, sender):
    wait_for(lambda: not sender.step() and not waiting(store))


def sender_to(store, address, longest_wait=0.01):
    settings = Settings(pacs=address, retry_seconds=longest_wait)
    return senders_for(Archive(store, load_model(None)), settings)[0]


@contextmanager
def running(sender):
    sender.start()
    try:
        yield
    finally:
        sender.stop()
        sender.join()


def test_urgent_reports_go_first_after_an_outage(store):
    pacs = Pacs()
    sender = sender_to(store, pacs.address)
    queue(store, pacs.address, Priority.ROUTINE, Priority.STAT, Priority.HIGH)
    sender.step()
    assert waiting(store) == 3
    with pacs:
        deliver_all(store, sender)
    assert [r.SeriesDescription.split()[1].strip(":") for r in pacs.reports] == [
        "STAT",
        "HIGH",
        "ROUTINE",
    ]


def test_failure_status_is_no_delivery_and_the_same_report_is_sent_again(store):
    with Pacs(statuses=[0xA700, 0xC000]) as pacs:
        queue(store, pacs.address, Priority.HIGH)
        deliver_all(store, sender_to(store, pacs.address))
    assert pacs.reports == [pacs.reports[0]] * 3


def test_warning_status_is_a_delivery(store):
    with Pacs(statuses=[0xB000]) as pacs:
        queue(store, pacs.address, Priority.HIGH)
        deliver_all(store, sender_to(store, pacs.address))
    assert len(pacs.reports) == 1


def test_refused_report_holds_up_no_other(store):
    with Pacs(statuses=[0xC000]) as pacs:
        queue(store, pacs.address, Priority.STAT, Priority.ROUTINE)
        sender_to(store, pacs.address, longest_wait=60).step()
    assert "ROUTINE" in pacs.reports[1].SeriesDescription


def test_message_that_cannot_be_made_holds_up_no_other(store):
    with Pacs() as pacs:
        queue(store, pacs.address, Priority.STAT, Priority.ROUTINE)
        with store.write() as db:
            db.execute(update(reports).filter_by(id=1).values(content=b"damaged"))
        sender = sender_to(store, pacs.address, longest_wait=60)
        wait_for(lambda: not sender.step())
    assert ["ROUTINE" in report.SeriesDescription for report in pacs.reports] == [True]
    assert waiting(store) == 1


def test_silent_destination_delays_no_other(store):
    with socket.create_server((LOOPBACK, 0)) as silent, Pacs() as pacs:
        addresses = [f"SILENT@{LOOPBACK}:{silent.getsockname()[1]}", pacs.address]
        film = blank()
        settle(store, film, assessed(), report_to=map(Destination.parse, addresses))
        with running(sender_to(store, addresses[0])), silent.accept()[0]:
            with running(sender_to(store, pacs.address)):
                wait_for(lambda: waiting(store) == 1)
            assert len(pacs.reports_on(film)) == 1


def test_reports_on_one_study_arrive_in_the_order_in_which_they_were_made(store):
    with Pacs() as pacs:
        film, to = blank(), [Destination.parse(pacs.address)]
        settle(store, film, assessed(Priority.ROUTINE), report_to=to)
        queue(store, pacs.address, Priority.HIGH)
        settle(store, blank(**study_of(film)), assessed(Priority.STAT), report_to=to)
        deliver_all(store, sender_to(store, pacs.address))
    order = [report.SeriesDescription.split()[1].strip(":") for report in pacs.reports]
    assert order == ["ROUTINE", "STAT", "HIGH"]


def admit_for_later(store):
    admit(store, blank(), awaits_original=True)


def test_report_of_a_film_in_the_queue_shares_the_call_of_the_one_before(store, monkeypatch):
    calls = Mock(wraps=associate)
    monkeypatch.setattr("triage_node.line.associate", calls)
    monkeypatch.setattr(sending, "_LINGER_SECONDS", 60)
    with Pacs() as pacs:
        sender = sender_to(store, pacs.address)
        admit_for_later(store)
        queue(store, pacs.address, Priority.HIGH)
        with running(sender):
            wait_for(lambda: not waiting(store))
            queue(store, pacs.address, Priority.STAT)
            sender.hurry()
            wait_for(lambda: not waiting(store))
    assert (len(pacs.reports), calls.call_count) == (2, 1)


def test_call_does_not_wait_for_a_film_that_takes_long(store):
    with Pacs() as pacs:
        admit_for_later(store)
        queue(store, pacs.address, Priority.HIGH)
        sender_to(store, pacs.address).step()
    assert len(pacs.reports) == 1


@pytest.mark.parametrize("syntaxes", [[Implicit], [Implicit, Explicit]])
def test_report_is_converted_only_for_a_pacs_that_needs_it(store, syntaxes):
    with Pacs(syntaxes=syntaxes) as pacs:
        queue(store, pacs.address, Priority.HIGH)
        deliver_all(store, sender_to(store, pacs.address))
    assert [report.original_encoding[0] for report in pacs.reports] == [Explicit not in syntaxes]
