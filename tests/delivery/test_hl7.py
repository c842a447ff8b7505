import json
import random

import pytest
from structlog.testing import capture_logs

from tests.certificates import Authority, settings_of
from tests.delivery.ris import Ris, field
from tests.exams import assessed, blank, bundled, chest, settle
from tests.nodes import Node, wait_for
from triage_node.archive.search import Archive
from triage_node.delivery import hl7
from triage_node.delivery.routing import audience, channels, follow_moved_pacs
from triage_node.delivery.sender import senders_for
from triage_node.model.assessment import Assessment, Priority
from triage_node.network import UnavailableError
from triage_node.settings import Settings
from triage_node.store import outbox, results, worklist

STAT, HIGH, ROUTINE = Priority.STAT, Priority.HIGH, Priority.ROUTINE


class Site:
    def __init__(self, store, ris, kind="result", **settings):
        self.store, self.ris = store, ris
        self.settings = Settings(hl7=ris.address, hl7_message=kind, retry_seconds=1e-9, **settings)
        (self.sender,) = senders_for(Archive(store, bundled()), self.settings)

    def report(self, priority, accession="A", patient="1", corrects=None):
        film = blank(AccessionNumber=accession, PatientID=patient)
        result = settle(self.store, film, assessed(priority), report_to=[self.ris.address])
        if corrects:
            with self.store.write() as db:
                results.replace(db, corrects.film, by=result.film)
        return result

    def send(self):
        """All that the RIS has got so far, as accession numbers and priorities."""
        self.sender.hurry()
        self.sender.step()
        return [
            (field(text, "OBR", 3), field(text, "OBX", 5).split("^")[1].lower())
            for text in self.ris.messages
        ]

    def backlog(self):
        with self.store.read() as db:
            return outbox.waiting(db).get(self.ris.address)


@pytest.fixture
def site(store):
    with Ris() as ris:
        yield Site(store, ris)


@pytest.mark.parametrize(("kind", "sent"), [("order", {STAT}), ("result", {STAT, HIGH})])
def test_only_what_cannot_lower_an_order_is_queued_and_no_prior(store, kind, sent):
    settings, told = Settings(hl7="mllp://ris:1", hl7_message=kind), ["mllp://ris:1"]
    outcomes = [*map(assessed, (STAT, HIGH, ROUTINE)), Assessment.declined("a leg")]
    made = [settle(store, blank(), outcome) for outcome in outcomes]
    assert {r.assessment.priority for r in made if audience(settings, r, told)} == sent
    assert not audience(settings, settle(store, blank(), assessed(STAT), is_prior=True), told)
    assert not audience(settings.model_copy(update={"silent": True}), made[0])


def test_order_is_raised_once_for_each_priority_across_its_studies(site):
    for priority in (HIGH, HIGH, STAT, HIGH, STAT):
        site.report(priority)
        sent = site.send()
    assert sent == [("A", "high"), ("A", "stat")]
    assert not site.backlog()


def test_no_high_follows_a_stat_whatever_is_refused_or_unanswered(site):
    chance = random.Random(0)
    for _ in range(25):
        site.report(chance.choice([HIGH, HIGH, STAT]), chance.choice("ABCDEF"))
        site.ris.codes = chance.choices(["AA", "AR", "AE", "stray"], k=2)
        if chance.random() < 0.3:
            with site.store.write() as db:
                outbox.resume_rejected(db)
        if chance.random() < 0.6:
            sent = site.send()
    assert {priority for _, priority in sent} == {"high", "stat"}
    for at, (accession, priority) in enumerate(sent):
        assert priority == "stat" or (accession, "stat") not in sent[:at]


def test_waiting_high_does_not_become_an_order_update(site):
    site.report(HIGH)
    assert Site(site.store, site.ris, "order").send() == []
    assert not site.backlog()


def test_film_corrected_while_it_waits_raises_only_the_right_order(site):
    site.report(STAT, "RIGHT", "2", corrects=site.report(STAT, "WRONG"))
    assert site.send() == [("RIGHT", "stat")]


def test_nothing_is_sent_on_a_study_that_was_read_meanwhile(site):
    read, _ = site.report(STAT, "READ"), site.report(STAT, "UNREAD")
    with site.store.write() as db:
        worklist.mark_read(db, read.film.study_id, "reader", now=1)
    assert site.send() == [("UNREAD", "stat")]


def test_correction_is_sent_for_another_patient_and_not_downwards(site):
    last = None
    for priority, patient in [(STAT, "1"), (STAT, "2"), (STAT, "2"), (HIGH, "2")]:
        last = site.report(priority, patient=patient, corrects=last)
        site.send()
    assert [field(text, "PID", 3) for text in site.ris.messages] == ["1", "2"]


@pytest.mark.parametrize(
    ("key", "name"), [("accession", "accession number"), ("patient", "patient ID")]
)
def test_film_without_a_key_sends_nothing_and_the_log_says_so(site, key, name):
    site.report(STAT, **{key: ""})
    with capture_logs() as entries:
        assert site.send() == []
    assert [entry["cause"] for entry in entries] == [f"the film has no {name}"]


def test_same_message_is_sent_until_it_is_accepted(site):
    site.ris.codes = ["AR", "CE", "stray", "OK", "CA"]
    site.report(STAT)
    site.send()
    assert site.ris.messages == [site.ris.messages[0]] * 5
    assert not site.backlog()


@pytest.mark.parametrize("codes", [["AE"], ["CR"], ["AR"] * 3])
def test_message_refused_for_good_is_held_and_holds_up_no_other(site, codes, monkeypatch):
    monkeypatch.setattr(hl7, "ATTEMPTS", 3)
    site.ris.codes = list(codes)
    site.report(STAT)
    site.report(HIGH, "B")
    with capture_logs() as entries:
        assert site.send() == [("A", "stat")] * len(codes) + [("B", "high")]
    assert site.backlog().rejected == 1
    assert f"{codes[0]} with error 204" in site.backlog().fault
    assert "Patient" not in f"{entries} {site.backlog()}"


def test_messages_outlast_an_outage_and_follow_the_receiver_to_a_new_address(store):
    old = Site(store, Ris())
    old.report(STAT)
    old.send()
    assert "does not answer" in old.backlog().fault
    with Ris() as ris:
        new = Site(store, ris)
        follow_moved_pacs(store, Settings(pacs="PACS@pacs:1"))
        assert old.backlog()
        follow_moved_pacs(store, new.settings)
        assert new.send() == [("A", "stat")]


def test_tls_needs_a_trusted_receiver_and_never_falls_back(store, tmp_path):
    authority = Authority(tmp_path)
    credentials = authority.issue("node")
    with Ris(tls=authority.issue("ris")) as ris:
        site = Site(store, ris, **settings_of(credentials))
        site.report(STAT)
        assert site.send() == [("A", "stat")]
        stranger = settings_of(Authority(tmp_path, "other").issue("stranger"))
        for settings, cause in [(stranger, "not accepted"), ({}, "needs tls_certificate")]:
            with pytest.raises(UnavailableError, match=cause):
                channels(Settings(hl7=ris.address, **settings))[0].check()


def test_stored_film_reaches_the_ris_and_a_rejection_has_its_ways_out(tmp_path):
    def held():
        return wait_for(
            lambda: node.metrics()[f'triage_outbox_rejected{{destination="{ris.address}"}}']
        )

    film = chest(PatientName="Müller^Zoë")
    with Ris("AE", "AE") as ris, Node(tmp_path, hl7=[ris.address], hl7_message="result") as node:
        node.store(film)
        held()
        assert field(ris.messages[0], "OBR", 3) == film.AccessionNumber
        assert field(ris.messages[0], "PID", 5) == "Müller^Zoë"
        assert (
            json.loads(node.command("status", "--json").stdout)["outbox"][ris.address]["rejected"]
            == 1
        )

        assert "Rejected messages requeued: 1" in node.command("retry").stdout
        held()
        assert ris.messages == [ris.messages[0]] * 2
        assert "abandoned: 1" in node.command("retry", "--abandon-rejected").stdout
        assert not node.rows("SELECT 1 FROM outbox")
    for private in (film.AccessionNumber, film.PatientID, "Test Patient"):
        assert private not in node.log_file.read_text()
