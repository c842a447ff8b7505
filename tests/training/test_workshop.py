import numpy  # noqa: F401 (it loads BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

from triage_node.training.workshop import Workshop


def test_work_does_not_run_far_ahead_of_its_reader():
    done = []
    results = Workshop().each("", lambda n: done.append(n) or n, range(3000))
    lead = [len(done) - n for n in results]
    assert len(lead) == 3000
    assert max(lead) <= 512


def test_blas_has_one_thread_while_results_are_made_and_read():
    def threads(_=None):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        assert [made | threads() for made in Workshop().each("", threads, range(2))] == [{1}, {1}]
        assert threads() == {2}
