"""The JSON API. Each docstring is that operation's text in /api/openapi.json."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import Response
from pydantic import AwareDatetime

from triage_node.archive.search import Region
from triage_node.web.desk import AtDesk, Digest, StudyId
from triage_node.web.shapes import (
    Listing,
    Marked,
    Marking,
    Problem,
    Search,
    SimilarCase,
    StudyDetail,
    Verdict,
)

router = APIRouter(
    prefix="/api",
    responses={"4XX": {"model": Problem}, 503: {"model": Problem}},
    generate_unique_id_function=lambda route: route.name,
)


def _picture(media_type: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


@router.get("/studies")
def list_studies(desk: AtDesk, search: Annotated[Search, Query()]) -> Listing:
    """Unread studies in reading order, or those of another state, newest first."""
    return desk.studies(search)


@router.get("/studies/{study_id}")
def get_study(desk: AtDesk, study_id: StudyId) -> StudyDetail:
    """A study with its films, their scores, and the delivery of its reports."""
    return desk.study(study_id)


@router.put("/studies/{study_id}/read", status_code=204)
def mark_read(desk: AtDesk, study_id: StudyId, seen: AwareDatetime | None = None) -> None:
    """Take a study off the list. With `seen`, only if that is still its `last_arrival`."""
    desk.mark(study_id, read=True, seen=seen)


@router.delete("/studies/{study_id}/read", status_code=204)
def mark_unread(desk: AtDesk, study_id: StudyId) -> None:
    """Put a study back, in the place that it had."""
    desk.mark(study_id, read=False)


@router.post("/read")
def mark_by_identifier(desk: AtDesk, marking: Marking) -> Marked:
    """Mark the studies with an accession number or a UID. They must be of one patient."""
    return Marked(study_ids=desk.mark_named(marking))


@router.get("/films/{digest}/thumbnail", **_picture("image/jpeg"))
def get_thumbnail(desk: AtDesk, digest: Digest) -> Response:
    """The film at 256 px."""
    return Response(desk.thumbnail(digest), media_type="image/jpeg")


@router.get("/films/{digest}/image", **_picture("image/jpeg"))
def get_image(desk: AtDesk, digest: Digest) -> Response:
    """The film at 1024 px, cropped and turned as the model saw it. It is not for diagnosis."""
    return Response(desk.image(digest), media_type="image/jpeg")


@router.get("/films/{digest}/evidence", **_picture("image/png"))
def get_evidence(desk: AtDesk, digest: Digest, finding: str) -> Response:
    """The image, with the regions that raise a finding's score in the running model."""
    return Response(desk.evidence(digest, finding), media_type="image/png")


@router.get("/films/{digest}/similar")
def find_similar(
    desk: AtDesk,
    digest: Digest,
    roi: Annotated[str | None, Query(description="X,Y,W,H in fractions of `image`")] = None,
    top: Annotated[int, Query(ge=1, le=100)] = 10,
) -> list[SimilarCase]:
    """Other patients' studies, nearest first."""
    return desk.similar(digest, Region.parse(roi) if roi else None, top)


@router.put("/films/{digest}/confirmed/{finding:path}", status_code=204)
def answer_finding(desk: AtDesk, digest: Digest, finding: str, verdict: Verdict) -> None:
    """Say that a finding is present or not, whether or not it was flagged."""
    desk.confirm(digest, finding, verdict.present)


@router.delete("/films/{digest}/confirmed/{finding:path}", status_code=204)
def retract_answer(desk: AtDesk, digest: Digest, finding: str) -> None:
    """Take that answer back."""
    desk.confirm(digest, finding, None)
