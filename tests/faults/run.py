"""A fault run: a real node, its peers, and rounds of films with a fault in the midst of each."""

import time
from collections import Counter
from contextlib import ExitStack

import psutil

from tests.faults.faults import OF_NODE, OF_PACS, disk_full, workers
from tests.faults.hospital import Modalities, Pacs, lasting_port, study_uid
from tests.faults.plan import plan
from tests.faults.verdict import RECOVERY_SECONDS, Usage, Verdict, wrongs
from tests.nodes import Node, wait_for

PATIENCE = RECOVERY_SECONDS + 30  # after which the run ends with an error
BACKLOG = 100  # unreported films, above which the next round waits


def fault_run(folder, *, films, rounds, senders, seed, fill_disk=False, say=print, **settings):
    """Other keywords are the node's settings."""
    restarting, steady = plan(films, rounds, seed, (*OF_NODE, disk_full) if fill_disk else OF_NODE)
    with ExitStack() as stack:
        pacs = stack.enter_context(Pacs())
        settings |= {"port": lasting_port(), "http_port": lasting_port()}
        node = Node(folder, pacs=[pacs.address], workers=2, quiet_seconds=2, **settings)
        stack.callback(node.kill)
        node.start()
        run = Run(node, pacs, stack.enter_context(Modalities(senders, node.port)), say)

        # Caches and pools fill in the first third of the steady rounds.
        warm = len(steady) // 3
        run.play(restarting + steady[:warm])
        before = run.usage_at_rest()
        run.play(steady[warm:])
        after = run.usage_at_rest()
        return run.verdict(before, after)


class Run:
    def __init__(self, node, pacs, modalities, say):
        self.node, self.pacs, self.modalities, self.say = node, pacs, modalities, say
        self.began = time.monotonic()
        self.mended = []  # each round, with the time at which its faults ended

    def play(self, rounds):
        for each in rounds:
            self._play(each)
            names = " and ".join(fault.__name__.replace("_", " ") for fault in each.faults)
            self.say(
                f"{time.monotonic() - self.began:4.0f} s  {each.films.stop:5} acknowledged  "
                f"{len(self.pacs.filed):5} reported  {names}"
            )

    def _play(self, this):
        acknowledged = self.modalities.acknowledged
        self.modalities.send(this.films)
        wait_for(lambda: len(acknowledged) > this.after, PATIENCE)
        with ExitStack() as stack:
            for fault in this.faults:
                stack.enter_context(fault(self.pacs if fault in OF_PACS else self.node))
            time.sleep(this.seconds)
            # The node's restart counts as part of its recovery.
            self.mended.append((this, time.monotonic()))
        wait_for(lambda: len(acknowledged) == this.films.stop, PATIENCE)
        self._wait_for_reports(but=BACKLOG)

    def _wait_for_reports(self, but=0):
        acknowledged, filed = self.modalities.acknowledged, self.pacs.filed
        try:
            wait_for(lambda: len(filed) + but >= len(acknowledged), PATIENCE)
        except AssertionError:
            lost = [n for n in sorted(acknowledged) if study_uid(n) not in filed]
            raise AssertionError(
                f"{len(lost)} acknowledged films have no report after {PATIENCE} s: {lost[:10]}"
            ) from None

    def usage_at_rest(self):
        self._wait_for_reports()
        node = psutil.Process(self.node.process.pid)
        wait_for(lambda: len(workers(self.node)) == 2 and not self.pacs.in_use)
        films = len(self.modalities.acknowledged)
        return {"node": Usage.of(node, films), "worker": Usage.of(workers(self.node)[0], films)}

    def verdict(self, before, after):
        pacs, numbers = self.pacs, sorted(self.modalities.acknowledged)
        return Verdict(
            films=len(numbers),
            resent=self.modalities.resent,
            seconds=time.monotonic() - self.began,
            faults=Counter(fault.__name__ for each, _ in self.mended for fault in each.faults),
            wrong=wrongs(self.node, pacs, numbers),
            recoveries=[
                max(0, *(pacs.filed[study_uid(n)] - end for n in range(each.films.stop)))
                for each, end in self.mended
            ],
            usage={name: (before[name], after[name]) for name in before},
        )
