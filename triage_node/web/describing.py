"""From what the store holds to what a reader is shown."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from triage_node.archive.match import Match
from triage_node.settings.worklist import PLACEHOLDER
from triage_node.store import listing
from triage_node.store.cases import Case
from triage_node.store.listing import Clock, Place
from triage_node.store.results import Result
from triage_node.web.pictures import Pictures
from triage_node.web.shapes import Delivery, Film, Finding, SimilarCase, Study, moment


def study(
    outcomes: Sequence[Result], place: Place | None, clock: Clock, pictures: Pictures
) -> Study:
    """The film that sets the study's place speaks for it, or else the most urgent."""
    ranked = sorted(outcomes, key=lambda each: (not each.assessed, -each.assessment.urgency))
    lead = next((each for each in ranked if place and each.film.id == place.film_id), ranked[0])
    current = [each for each in ranked if each.film.is_prior == lead.film.is_prior]
    findings = [pair for each in current for pair in each.assessment.findings.items()]
    identity = lead.film.identity
    return Study(
        id=lead.film.study_id,
        study_uid=identity.study_uid,
        accession_number=identity.accession_number,
        patient_id=identity.patient_id,
        issuer=identity.issuer,
        patient_name=identity.patient_name,
        birth_date=identity.birth_date,
        sex=identity.sex,
        study_date=identity.study_date,
        description=identity.study_description,
        priority=lead.assessment.priority,
        urgency=lead.assessment.urgency,
        flagged=list(dict.fromkeys(name for name, finding in findings if finding.flagged)),
        reason=lead.assessment.reason,
        film=lead.film.digest,
        has_image=pictures.exist(lead.film.digest),
        **(_standing(place, clock) if place else {}),
    )


def _standing(place: Place, clock: Clock) -> dict[str, Any]:
    return {
        "state": place.state(clock),
        "overdue": place.is_overdue(clock),
        "waiting_since": moment(place.waiting_since),
        "last_arrival": moment(place.last_arrival),
        "read_at": moment(place.read_at),
        "read_by": place.read_by,
    }


def film(result: Result, case: Case | None, pictures: Pictures) -> Film:
    confirmed, has_image = case.confirmed if case else {}, pictures.exist(result.film.digest)
    findings = {
        name: Finding(**vars(finding), flagged=finding.flagged, confirmed=confirmed.get(name))
        for name, finding in result.assessment.findings.items()
    }
    return Film(
        digest=result.film.digest,
        instance_uid=result.film.identity.instance_uid,
        description=result.film.identity.series_description,
        category=result.assessment.category,
        priority=result.assessment.priority,
        reason=result.assessment.reason,
        findings=findings,
        model=result.model,
        has_image=has_image,
        evidence_model=pictures.evidence_model if has_image and findings else None,
    )


def delivery(sent: listing.Delivery) -> Delivery:
    return Delivery(
        report=sent.report,
        destination=sent.destination,
        delivered_at=moment(sent.delivered_at),
        fault=sent.fault if sent.delivered_at is None else None,
    )


def similar_case(match: Match) -> SimilarCase:
    found = match.result.film
    return SimilarCase(
        rank=match.rank,
        distance=match.distance,
        study_id=found.study_id,
        study_uid=found.identity.study_uid,
        accession_number=found.identity.accession_number,
        patient_id=found.identity.patient_id,
        study_date=found.identity.study_date,
        film=found.digest,
        priority=match.study_priority,
        findings=dict(match.findings),
    )


def viewer_link(template: str | None, whose: Study) -> str | None:
    """None if a key is empty, since a viewer could take that for any study."""
    if not template:
        return None
    if not all(getattr(whose, key) for key in PLACEHOLDER.findall(template) if key != "issuer"):
        return None
    return PLACEHOLDER.sub(lambda key: quote(getattr(whose, key[1]), safe=""), template)
