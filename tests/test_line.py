import pytest

from tests.exams import blank
from tests.nodes import Pacs
from triage_node.delivery.sr import REPORTS
from triage_node.line import Line
from triage_node.network import UnavailableError
from triage_node.peers import Destination
from triage_node.settings.access import Access


def test_close_between_two_requests_fails_the_next_without_a_wait():
    with Pacs() as pacs, Line(Access(), Destination.parse(pacs.address)).call(REPORTS) as call:
        pacs.hang_up()
        call.dimse_timeout = 3600
        assert "Status" not in call.send_c_store(blank(SOPClassUID=REPORTS[0].abstract_syntax))
        assert not call.is_established


def test_line_that_was_cut_makes_no_call():
    with Pacs() as pacs:
        line = Line(Access(), Destination.parse(pacs.address))
        line.cut()
        with pytest.raises(UnavailableError), line.call(REPORTS):
            pass
