from concurrent.futures import ThreadPoolExecutor

from tests.exams import admit, altered, blank, claim
from triage_node.store import jobs


def test_same_file_makes_one_job(store):
    film = blank()
    assert admit(store, film) == claim(store).film_id
    assert admit(store, film) is None
    assert claim(store) is None


def test_job_comes_back_when_its_lease_runs_out(store):
    admit(store, blank())
    first = claim(store, now=0)
    assert claim(store, now=9) is None
    second = claim(store, now=10)
    with store.write() as db:
        assert not jobs.finish(db, first)
        assert jobs.finish(db, second)


def test_renewed_lease_holds(store):
    admit(store, blank())
    job = claim(store)
    with store.write() as db:
        jobs.renew(db, job, until=100)
    assert claim(store, now=99) is None


def test_failure_counts_as_an_attempt_and_a_clean_stop_does_not(store):
    admit(store, blank())
    job = claim(store)
    with store.write() as db:
        jobs.give_back(db, job)
    job = claim(store)
    assert job.attempt == 1
    with store.write() as db:
        jobs.fail(db, job, "crashed")
    assert claim(store) == jobs.Job(job.film_id, 2, "crashed")


def test_later_version_of_an_instance_waits_for_the_earlier(store):
    film = blank()
    versions = [admit(store, film), admit(store, altered(film, PatientID="other"))]
    unrelated = admit(store, blank())
    first = claim(store)
    assert [first.film_id, claim(store).film_id, claim(store)] == [versions[0], unrelated, None]
    with store.write() as db:
        jobs.finish(db, first)
    assert claim(store).film_id == versions[1]


def test_competing_workers_get_each_job_once(store):
    admitted = [admit(store, blank()) for _ in range(30)]
    with ThreadPoolExecutor(6) as pool:
        claimed = [job.film_id for job in pool.map(claim, [store] * 40) if job]
    assert sorted(claimed) == admitted
