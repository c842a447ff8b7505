from triage_node.training.workshop import Workshop


def test_work_does_not_run_far_ahead_of_its_reader():
    done = []
    results = Workshop().each("", lambda n: done.append(n) or n, range(3000))
    lead = [len(done) - n for n in results]
    assert len(lead) == 3000
    assert max(lead) <= 512
