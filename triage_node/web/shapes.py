"""What the API takes and gives. The pages are rendered from the same objects."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from triage_node.archive.match import Basis
from triage_node.model.assessment import Priority, Side
from triage_node.store.listing import State

Text = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=128, pattern=r"^[^\x00-\x1f]*$")
]
Blank = BeforeValidator(lambda value: value or None)  # as a form sends a choice that is not made


class Shape(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Search(Shape):
    state: State = State.UNREAD
    q: Text = ""
    """The start of a name, patient ID or accession number, or a whole Study Instance UID."""
    priority: Annotated[Priority | None, Blank] = None
    finding: Annotated[Text | None, Blank] = None
    """Only studies in which the model flagged it."""
    offset: int = Field(0, ge=0, le=10_000_000)
    limit: int = Field(50, ge=1, le=500)


class Marking(Shape):
    """A study as a RIS knows it. All the keys that are given must match."""

    accession_number: Text = ""
    study_uid: Text = ""
    patient_id: Text = ""
    read: bool = True
    """False puts the study back on the list."""

    @model_validator(mode="after")
    def _names_a_study(self) -> Self:
        if not (self.accession_number or self.study_uid):
            raise ValueError("give accession_number or study_uid")
        return self


class Marked(Shape):
    study_ids: list[int]


class Verdict(Shape):
    present: bool


class Problem(Shape):
    detail: str


class Study(Shape):
    """A study that was never reported, such as an indexed one, has no state and no times."""

    id: int
    study_uid: str
    accession_number: str
    patient_id: str
    issuer: str
    patient_name: str
    birth_date: str
    sex: str
    study_date: str
    description: str
    priority: Priority
    urgency: float
    flagged: list[str]
    """By the model, in any of the films. A finding that is not flagged may still be there."""
    reason: str | None
    """Why the study was not assessed."""
    film: str
    """The digest of the film that sets the priority."""
    has_image: bool
    state: State | None = None
    overdue: bool = False
    waiting_since: AwareDatetime | None = None
    last_arrival: AwareDatetime | None = None
    read_at: AwareDatetime | None = None
    read_by: str | None = None


class Listing(Shape):
    studies: list[Study]
    next_offset: int | None
    """Null on the last page."""
    unread: dict[Priority, int]
    """The counts of all unread studies, whatever the search."""


class Finding(Shape):
    score: float
    threshold: float
    flagged: bool
    side: Side | None
    confirmed: bool | None
    """What a reader or a labels file said, if either did."""


class Film(Shape):
    digest: str
    """The SHA-256 of its file, by which the API names it."""
    instance_uid: str
    description: str
    category: str | None
    priority: Priority
    reason: str | None
    findings: dict[str, Finding]
    model: str
    has_image: bool
    evidence_model: str | None
    """The running model, if it can give evidence. It may not be the one that made the scores."""


class Delivery(Shape):
    report: str
    destination: str
    delivered_at: AwareDatetime | None
    fault: str | None
    """Why it is still waiting."""


class StudyDetail(Study):
    films: list[Film]
    deliveries: list[Delivery]
    viewer_url: str | None


class SimilarCase(Shape):
    rank: int
    distance: float
    study_id: int
    study_uid: str
    accession_number: str
    patient_id: str
    study_date: str
    film: str
    priority: Priority
    findings: dict[str, Basis]


def moment(seconds: float | None) -> datetime | None:
    """In the node's time zone."""
    return None if seconds is None else datetime.fromtimestamp(seconds).astimezone()
