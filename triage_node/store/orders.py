"""What has been said of an order, which is known by its accession number and may span studies."""

from sqlalchemy import Connection, exists, select

from triage_node.model.assessment import Priority
from triage_node.store.results import Result
from triage_node.store.schema import films, outbox, reports, results, studies

_REPORTED = reports.join(films).join(results, results.c.film_id == films.c.id)


def ever_stat(db: Connection, accession_number: str) -> bool:
    """Corrected and unsent reports count, since a message may arrive and go unacknowledged."""
    found = exists().select_from(_REPORTED)
    found = found.where(
        films.c.accession_number == accession_number,
        results.c.priority == Priority.STAT,
        ~films.c.is_prior,
    )
    return bool(db.scalar(select(found)))


def has_accepted(db: Connection, destination: str, result: Result) -> bool:
    """Whether the destination has taken this priority for this order and patient."""
    identity = result.film.identity
    found = exists().select_from(
        _REPORTED.join(outbox).join(studies, studies.c.id == films.c.study_id)
    )
    found = found.where(
        films.c.accession_number == identity.accession_number,
        studies.c.patient_id == identity.patient_id,
        studies.c.issuer == identity.issuer,
        results.c.priority == result.assessment.priority,
        outbox.c.destination == destination,
        outbox.c.delivered_at.is_not(None),
    )
    return bool(db.scalar(select(found)))
