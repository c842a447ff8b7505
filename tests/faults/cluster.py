"""Two nodes on one PostgreSQL. The one that leads is killed for good, and the database crashes."""

import os
import signal
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.faults.faults import workers
from tests.faults.hospital import Modalities, Pacs, study_uid
from tests.faults.run import PATIENCE
from tests.faults.verdict import Verdict, wrongs
from tests.nodes import Node, wait_for
from tests.postgres import Postgres

BACKLOG = 40  # unreported films, above which the senders wait
OUTAGE_SECONDS = 2


def cluster_run(folder, *, films, senders, say=print, **settings):
    """Other keywords are the nodes' settings."""
    with ExitStack() as stack:
        postgres, pacs = stack.enter_context(Postgres(durable=True)), stack.enter_context(Pacs())
        settings |= {"database_url": postgres.database(), "data_dir": Path(folder, "data")}
        settings |= {"pacs": [pacs.address], "quiet_seconds": 2}
        nodes = [Node(Path(folder, name), **settings) for name in "ab"]
        for node in nodes:  # together, on an empty database
            stack.callback(node.launch().kill)
        for node in nodes:
            node.wait_until_healthy()
        survivor, leader = sorted(nodes, key=lambda node: node.metrics()["triage_leader"])
        modalities = stack.enter_context(Modalities(senders, *(node.port for node in nodes)))
        acknowledged, began = modalities.acknowledged, time.monotonic()

        def send(numbers, then):
            for number in numbers:
                wait_for(lambda n=number: n - len(pacs.filed) < BACKLOG, PATIENCE)
                modalities.send([number])
            say(
                f"{time.monotonic() - began:4.0f} s  {len(acknowledged):5} acknowledged  "
                f"{len(pacs.filed):5} reported  {then}"
            )

        send(range(films // 3), then="leader killed")
        wait_for(lambda: len(pacs.filed) > films // 6, PATIENCE)
        _kill_at_work(leader)
        killed = time.monotonic()
        send(range(films // 3, 2 * films // 3), then="database crashed")
        wait_for(lambda: len(pacs.filed) > films // 2, PATIENCE)
        postgres.crash()
        crashed = time.monotonic()
        wait_for(lambda: survivor.health() == 503)
        time.sleep(OUTAGE_SECONDS)
        postgres.start()
        send(range(2 * films // 3, films), then="all sent")
        wait_for(lambda: len(acknowledged) == len(pacs.filed) == films, PATIENCE)
        wait_for(lambda: survivor.health() == 200)

        def recovery(fault, numbers):
            return max(0, *(pacs.filed[study_uid(n)] - fault for n in numbers))

        orphans = [n for n, (port, _) in acknowledged.items() if port == leader.port]
        left = sum(pacs.filed[study_uid(n)] > killed for n in orphans)
        after_kill = recovery(
            killed, [n for n, (_, at) in acknowledged.items() if at < killed] + orphans
        )
        after_crash = recovery(crashed, [n for n, (_, at) in acknowledged.items() if at < crashed])
        return Verdict(
            films=len(acknowledged),
            resent=modalities.resent,
            seconds=time.monotonic() - began,
            faults=Counter(["leader_killed", "database_crashed"]),
            wrong=wrongs(survivor, pacs, sorted(acknowledged)),
            recoveries=[after_kill, after_crash],
            usage={},
            notes=(
                f"the dead node had acknowledged {len(orphans)} films, {left} of them unreported",
                f"recovery: {after_kill:.1f} s from the kill, {after_crash:.1f} s from the crash",
                f"{pacs.arrivals - films} reports arrived again under their UID",
            ),
        )


def _kill_at_work(node):
    """Its worker is stopped first, so that it most likely dies with the lease of a film."""
    for worker in workers(node):
        os.kill(worker.pid, signal.SIGSTOP)
    time.sleep(0.3)
    node.kill()
