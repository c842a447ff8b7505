"""How many live films readers answered on, and so how many films each answer stands for.

Readers choose films by what the node showed them. Films that were shown alike form a stratum, and
an answer weighs the inverse of the share answered in its stratum (Begg and Greenes, 1983). That
holds only if readers did not also choose by what they saw on the film.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from functools import cached_property

from triage_node.model.assessment import Priority
from triage_node.store.answers import Answered, Shown

#: A stratum needs so many answers, or answers on half its films.
FEWEST = 30
#: With answers on this share of the films, there is little room for choosing among them.
_NEARLY_ALL = 0.9


class Stratum(StrEnum):
    FLAGGED_STAT = "flagged, on a stat film"
    FLAGGED = "flagged"
    BESIDE_STAT = "not flagged, on a stat film"
    BESIDE = "not flagged, beside another flag"
    QUIET = "nothing flagged"


_FLAGGED = (Stratum.FLAGGED_STAT, Stratum.FLAGGED)
_UNFLAGGED = (Stratum.BESIDE_STAT, Stratum.BESIDE, Stratum.QUIET)
#: Stat films are few, so they join their like where either stratum is too thin by itself.
_KIN = {
    "flagged films": _FLAGGED,
    "films with another flag": (Stratum.BESIDE_STAT, Stratum.BESIDE),
    "films with no flag": (Stratum.QUIET,),
}


@dataclass(frozen=True)
class Tally:
    films: int = 0
    yes: int = 0
    no: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.films + other.films, self.yes + other.yes, self.no + other.no)

    @property
    def answered(self) -> int:
        return self.yes + self.no

    @property
    def is_thin(self) -> bool:
        return self.answered < min(FEWEST, self.films / 2)


@dataclass(frozen=True)
class Completeness:
    """Of one finding. None is the film as a whole: flagged if raised, and yes if any answer is."""

    finding: str | None
    strata: Mapping[Stratum, Tally]

    @property
    def flagged(self) -> Tally:
        return self._sum(_FLAGGED)

    @property
    def unflagged(self) -> Tally:
        return self._sum(_UNFLAGGED)

    @cached_property
    def objection(self) -> str | None:
        """Why no weights can make these answers stand for all the films."""
        for name, kin in _KIN.items():
            if (tally := self._sum(kin)).is_thin:
                return f"too few answers on {name}, {tally.answered:,} of {tally.films:,}"
        flagged = self.flagged
        usual = flagged.yes / flagged.answered if flagged.answered else 0.5
        quiet = self.strata[Stratum.QUIET]
        for tally in (quiet, self.unflagged) if self.finding else (quiet,):
            if tally.answered < _NEARLY_ALL * tally.films and tally.yes > usual * tally.answered:
                return "answers on unflagged films look like reports of misses, not a sample"
        return None

    def weight(self, shown: Shown) -> Fraction:
        """That of an answer on a film that was shown so."""
        if self.objection:
            return Fraction(0)
        stratum = _stratum(shown, self.finding)
        kin = next(kin for kin in _KIN.values() if stratum in kin)
        tally = self._sum(kin if any(self.strata[each].is_thin for each in kin) else [stratum])
        return Fraction(tally.films, tally.answered)

    def _sum(self, strata: Iterable[Stratum]) -> Tally:
        return sum((self.strata[stratum] for stratum in strata), Tally())


def measure(
    finding: str | None, census: Mapping[Shown, int], answered: Sequence[Answered]
) -> Completeness:
    """`census` counts all the live films, and `answered` are those of them that have answers."""
    strata = dict.fromkeys(Stratum, Tally())
    for shown, count in census.items():
        strata[_stratum(shown, finding)] += Tally(films=count)
    for film in answered:
        answer = film.answers.get(finding) if finding else any(film.answers.values())
        if answer is not None:
            strata[_stratum(film.shown, finding)] += Tally(yes=int(answer), no=int(not answer))
    return Completeness(finding, strata)


def _stratum(shown: Shown, finding: str | None) -> Stratum:
    stat = shown.priority == Priority.STAT
    is_flagged = finding in shown.flagged if finding else shown.priority != Priority.ROUTINE
    if is_flagged:
        return Stratum.FLAGGED_STAT if stat else Stratum.FLAGGED
    if shown.flagged:
        return Stratum.BESIDE_STAT if stat else Stratum.BESIDE
    return Stratum.QUIET
