import sys

import pytest

from tests.faults.cluster import cluster_run
from tests.faults.faults import OF_NODE, OF_PACS
from tests.faults.run import fault_run


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_no_acknowledged_film_is_lost_or_reported_twice_through_kills_and_outages(tmp_path):
    short_waits = {"lease_seconds": 3, "retry_seconds": 1}
    verdict = fault_run(tmp_path, films=150, rounds=8, senders=20, seed=27, **short_waits)
    assert set(verdict.faults) == {fault.__name__ for fault in OF_NODE + OF_PACS}
    assert (verdict.films, verdict.failures) == (150, [])


def test_two_nodes_lose_no_film_when_the_leader_is_killed_and_the_database_crashes(tmp_path):
    verdict = cluster_run(tmp_path, films=60, senders=6, lease_seconds=3, retry_seconds=1)
    assert (verdict.films, verdict.failures) == (60, [])
