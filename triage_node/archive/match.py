"""What a search gives back, and what a case is said to show."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from triage_node.model.assessment import Priority
from triage_node.store.cases import Case
from triage_node.store.results import Result


class Basis(StrEnum):
    """Who says that a case has a finding: the site's labels, or only the model."""

    CONFIRMED = "confirmed"
    MODEL = "model"


@dataclass(frozen=True)
class Match:
    """Another patient's study, by its nearest film."""

    rank: int
    distance: float
    result: Result
    study_priority: Priority
    findings: Mapping[str, Basis]


def findings_of(case: Case) -> dict[str, Basis]:
    """The confirmed ones first. A label, yes or no, overrules the model."""
    confirmed = {name: Basis.CONFIRMED for name, present in case.confirmed.items() if present}
    return confirmed | {
        name: Basis.MODEL
        for name, finding in case.scores.items()
        if finding.flagged and name not in case.confirmed
    }
