"""For Orthanc's labels: which studies a film's result bears on, and the priority of each."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from triage_node.model.assessment import Priority
from triage_node.store.schema import films, results, studies
from triage_node.store.studies import highest_priority


@dataclass(frozen=True)
class StudyKey:
    """A study as Orthanc knows it, which is without the issuer of the patient's ID."""

    patient_id: str
    study_uid: str


def studies_of(db: Connection, film_id: int) -> list[StudyKey]:
    """The film's own study, and then any that it was taken from by a correction."""
    keys = select(studies.c.patient_id, studies.c.study_uid).join_from(films, studies)
    own = db.execute(keys.add_columns(films.c.instance_uid).where(films.c.id == film_id)).first()
    if not own:  # it has just been erased
        return []
    left = keys.join(results, results.c.film_id == films.c.id).where(
        films.c.instance_uid == own.instance_uid, results.c.replaced_by == film_id
    )
    rows = (own, *db.execute(left))
    return list(dict.fromkeys(StudyKey(row.patient_id, row.study_uid) for row in rows))


def priority(db: Connection, study: StudyKey) -> Priority | None:
    """That of its most urgent film. None if it has only priors, or corrected films."""
    return highest_priority(
        db,
        films.c.study_id == studies.c.id,
        studies.c.study_uid == study.study_uid,
        studies.c.patient_id == study.patient_id,
        ~films.c.is_prior,
    )
