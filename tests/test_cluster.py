"""Real processes on one PostgreSQL. The fault run has the kill and the crash."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from tests.exams import bundled, chest
from tests.nodes import Node, Pacs, run, wait_for
from tests.postgres import Postgres
from triage_node.model.file import load_model, save_model
from triage_node.words.encoder import Encoder


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def launch(tmp_path, stack):
    def launch(name, url, **settings):
        node = Node(tmp_path / name, data_dir=tmp_path / "data", database_url=url, **settings)
        return stack.push(node.launch())

    return launch


def test_nodes_that_only_receive_share_a_worker_machine_and_hand_the_lead_over(stack, launch):
    postgres, pacs = stack.enter_context(Postgres()), stack.enter_context(Pacs())
    url, alike = postgres.database(), {"pacs": [pacs.address], "lease_seconds": 300}
    postgres.stop()
    nodes = [launch(name, url, workers=0, **alike) for name in "ab"]
    machine = launch("worker", url, role="work", **alike)
    wait_for(lambda: nodes[0].events("waiting for the database"))
    (arriving := machine.data_dir / "spool" / "arriving").touch()
    postgres.start()
    for each in (*nodes, machine):
        each.wait_until_healthy()
    follower, leader = sorted(nodes, key=lambda node: node.metrics()["triage_leader"])
    assert arriving.exists()
    assert leader.command("status").stdout.startswith("Node       running")

    first, second = chest(), chest(crop=4)
    assert follower.store(first) == 0
    wait_for(lambda: leader.events("report delivered"))
    assert leader.stop() == 0
    assert not follower.events("report delivered")
    assert follower.store(second) == 0
    pacs.reports_on(second)  # long before the lease would have run out
    assert len(pacs.reports) == len(machine.events("film examined")) == 2

    postgres.stop()
    wait_for(lambda: follower.health() == machine.health() == 503)
    assert follower.metrics()["triage_database_up"] == 0
    assert follower.store(chest()) == 0xA700
    assert machine.stop() == 0


def test_model_is_changed_node_by_node_and_changed_back(postgres, launch, tmp_path):
    coarse = Encoder(bundled().encoder.dictionaries[-1:], residuals=False)
    save_model(
        replace(bundled(), encoder=coarse, categories=None, findings=None, sides={}),
        file := tmp_path / "new.npz",
    )
    url, old_model, new_model = postgres.database(), bundled(), load_model(file)
    films = [chest(crop=4 * n) for n in range(3)]
    old = launch("old", url).wait_until_healthy()
    new = launch("new", url, model=str(file), workers=0)
    for film in films:
        assert old.store(film) == 0
    new.wait_until_healthy().wait_until_assessed()

    def similar(node):
        answers, status = node.similar(StudyInstanceUID=films[0].StudyInstanceUID)
        return status.get("ErrorComment") or len(answers)

    def cases_are_of(model):
        found = old.rows("SELECT DISTINCT dictionary, model FROM cases")
        return found == [(model.encoder.identity, model.identity)]

    assert (similar(old), similar(new)) == (2, "The model is being changed; ask again later")
    assert cases_are_of(old_model)
    assert len(list((old.data_dir / "index").glob("*@*"))) == 2

    assert old.stop() == 0
    wait_for(lambda: cases_are_of(new_model))
    assert similar(new) == 2
    assert len(list((old.data_dir / "index").glob("*@*"))) == 1

    old.start()
    assert new.stop() == 0
    wait_for(lambda: cases_are_of(old_model))
    assert similar(old) == 2
    assert old.rows("SELECT last_case FROM origin") == [(9,)]  # each was encoded once each way
    assert old.rows("SELECT DISTINCT model FROM results") == [(old_model.identity,)]


@pytest.mark.parametrize("arguments", [["work"], ["serve", "--workers", "0"]])
def test_workers_elsewhere_need_a_shared_database(arguments, tmp_path):
    done = run(*arguments, "--data-dir", tmp_path)
    assert (done.returncode, "database_url" in done.stderr) == (1, True)
