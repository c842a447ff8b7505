"""What a fault run found, and the bounds that it is held to."""

from collections import Counter
from dataclasses import dataclass
from statistics import median

from tests.faults.hospital import is_damaged, study_uid

RECOVERY_SECONDS = 60
GROWTH_MIB = 16
GROWTH_FILES = 6


def wrongs(node, pacs, numbers):
    """What must not happen to a film → the films to which it did."""

    def count(table):
        sql = f"SELECT study_uid FROM {table} JOIN films ON films.id = {table}.film_id"
        rows = node.rows(f"{sql} JOIN studies ON studies.id = films.study_id")
        return Counter(study for (study,) in rows)

    outcomes, made = count("results"), count("reports")
    studies = {n: study_uid(n) for n in numbers}
    return {
        "without exactly one outcome": [n for n, study in studies.items() if outcomes[study] != 1],
        "reported under two UIDs": [
            n for n, study in studies.items() if max(made[study], len(pacs.seen[study])) > 1
        ],
        "whole and not assessed, or damaged and assessed": [
            n
            for n, study in studies.items()
            if ("NOT ASSESSED" in pacs.headlines[study]) != is_damaged(n)
        ],
    }


@dataclass(frozen=True)
class Usage:
    """What a process holds after so many films."""

    films: int
    pid: int
    mib: float
    files: int

    @classmethod
    def of(cls, process, films):
        return cls(films, process.pid, process.memory_info().rss / 2**20, process.num_fds())


@dataclass(frozen=True)
class Verdict:
    films: int
    resent: int
    seconds: float
    faults: Counter
    wrong: dict
    recoveries: list  # seconds from a fault's end until all films up to its round were reported
    usage: dict  # process → its usage at both ends of a stretch without a restart
    notes: tuple = ()

    def checks(self):
        """Whether each holds, with what was measured."""
        for what, films in self.wrong.items():
            yield not films, f"films {what}: {len(films)} {films[:10] or ''}".strip()
        usual, longest = median(self.recoveries), max(self.recoveries)
        yield longest < RECOVERY_SECONDS, f"recovery: median {usual:.1f} s, longest {longest:.1f} s"
        for name, (before, after) in self.usage.items():
            over = f"{name}, over {after.films - before.films} films:"
            yield before.pid == after.pid, f"{over} one process"
            memory = f"{over} {before.mib:.0f} to {after.mib:.0f} MiB"
            yield after.mib - before.mib <= GROWTH_MIB, memory
            files = f"{over} {before.files} to {after.files} open files"
            yield after.files - before.files <= GROWTH_FILES, files

    @property
    def failures(self):
        return [text for holds, text in self.checks() if not holds]

    def __str__(self):
        kinds = ", ".join(f"{n} {name.replace('_', ' ')}" for name, n in self.faults.most_common())
        return "\n".join(
            [
                f"{self.films} films acknowledged and reported in {self.seconds:.0f} s",
                f"{self.resent} resends",
                f"{self.faults.total()} faults: {kinds}",
                *self.notes,
                *(f"{'ok' if holds else 'FAILED':8}{text}" for holds, text in self.checks()),
            ]
        )
