import pytest

from tests.nodes import Pacs, wait_for
from triage_node.delivery.sr import REPORTS
from triage_node.line import Line
from triage_node.network import UnavailableError
from triage_node.peers import Destination
from triage_node.settings.access import Access


def test_close_between_two_requests_is_kept_for_the_next_so_that_it_does_not_wait():
    with Pacs() as pacs, Line(Access(), Destination.parse(pacs.address)).call(REPORTS) as call:
        pacs.hang_up()
        wait_for(lambda: not call.is_alive())
        assert list(call.dimse.msg_queue.queue) == [(None, None)]


def test_line_that_was_cut_makes_no_call():
    with Pacs() as pacs:
        line = Line(Access(), Destination.parse(pacs.address))
        line.cut()
        with pytest.raises(UnavailableError), line.call(REPORTS):
            pass
