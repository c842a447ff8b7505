"""Against a PACS that answers as it is told. orthanc-test has the same against a real one."""

from contextlib import contextmanager

import pytest
from pydicom import Dataset
from pynetdicom import AE, evt
from sqlalchemy import update

from tests.exams import admit, altered, assessed, blank, settle
from tests.nodes import LOOPBACK, free_port
from triage_node.dicom.pacs import FIND
from triage_node.housekeeping.notices import close_quiet_studies
from triage_node.housekeeping.retention import Retention
from triage_node.settings import Settings
from triage_node.store.overview import DAY
from triage_node.store.schema import results


@contextmanager
def answering(status=0x0000, **attributes):
    """A PACS with one answer to every query."""
    answer = Dataset()
    answer.update(attributes)
    ae = AE("PACS")
    ae.add_supported_context(FIND)
    handlers = [(evt.EVT_C_FIND, lambda _: iter([(0xFF00, answer), (status, None)]))]
    server = ae.start_server((LOOPBACK, 0), block=False, evt_handlers=handlers)
    try:
        yield f"PACS@{LOOPBACK}:{server.server_address[1]}"
    finally:
        ae.shutdown()


def held_after(days, store, **settings):
    close_quiet_studies(store, Settings(), days * DAY)
    Retention(store, Settings(**settings)).run(days * DAY)
    return len(list(store.folder.root.glob("films/*/*")))


def test_film_goes_when_its_time_is_over_and_the_pacs_holds_it(store):
    film = blank()
    settle(store, film, assessed())
    with answering(SOPInstanceUID=film.SOPInstanceUID) as pacs:
        assert held_after(13, store, pacs=pacs) == 1
        assert held_after(15, store, pacs=pacs) == 0


@pytest.mark.parametrize(
    "doubt",
    [{"SOPInstanceUID": "1.2.3"}, {"InstanceAvailability": "UNAVAILABLE"}, {"status": 0xC000}],
)
def test_film_stays_while_the_answer_is_doubtful_and_is_asked_after_the_next_day(store, doubt):
    film = blank()
    settle(store, film, assessed())
    with answering(**{"SOPInstanceUID": film.SOPInstanceUID} | doubt) as pacs:
        assert held_after(15, store, pacs=pacs) == 1
    with answering(SOPInstanceUID=film.SOPInstanceUID) as pacs:
        assert held_after(15.5, store, pacs=pacs) == 1
        assert held_after(16.5, store, pacs=pacs) == 0


def test_film_stays_if_there_is_no_pacs_to_ask_unless_the_site_goes_by_age(store):
    settle(store, blank(), assessed())
    assert held_after(15, store) == 1
    assert held_after(15, store, pacs=f"DEAD@{LOOPBACK}:{free_port()}") == 1
    assert held_after(15, store, delete_by_age=True) == 0


def test_film_without_an_outcome_stays_at_any_age(store):
    admit(store, blank())
    assert held_after(999, store, delete_by_age=True) == 1


def test_deleted_film_that_comes_again_is_a_duplicate_and_goes_again(store):
    film = blank()
    settle(store, film, assessed())
    assert held_after(15, store, delete_by_age=True) == 0
    assert admit(store, film) is None
    assert held_after(17, store, delete_by_age=True) == 0


def test_two_pictures_under_one_uid_both_stay_since_the_pacs_holds_only_one(store):
    film = blank()
    first = settle(store, film, assessed()).film
    settle(store, altered(film, PixelData=b"12345678"), assessed())
    with store.write() as db:
        db.execute(update(results).filter_by(film_id=first.id).values(pixel_digest="first"))
    with answering(SOPInstanceUID=film.SOPInstanceUID) as pacs:
        assert held_after(15, store, pacs=pacs) == 2


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
def test_malformed_uid_is_asked_after_as_it_is_and_a_wildcard_is_not(store):
    for series in ("1.02.x", "*"):
        settle(store, blank(SOPInstanceUID="1.2.3", SeriesInstanceUID=series), assessed())
    with answering(SOPInstanceUID="1.2.3") as pacs:
        assert held_after(15, store, pacs=pacs) == 1
