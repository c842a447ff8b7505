"""The pages. They work without JavaScript, which only fetches them again and patches them in."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import RedirectResponse, Response
from pydantic import AwareDatetime

from triage_node.archive.search import Region
from triage_node.errors import TriageError
from triage_node.web.desk import AtDesk, Digest, StudyId
from triage_node.web.rendering import templates
from triage_node.web.shapes import Blank, Search, Shape, SimilarCase

router = APIRouter(include_in_schema=False)

Percent = Annotated[float | None, Blank]
# Only these pages, so that no form can send a reader to another site.
Back = Annotated[str, Form(pattern=r"^/(studies/[0-9]+)?(\?[!-~]*)?$")]


class View(Shape):
    """What a study's page shows. The box is in per cent of the picture."""

    film: str = ""
    evidence: str = ""
    x: Percent = None
    y: Percent = None
    w: Percent = None
    h: Percent = None

    def region(self) -> Region | None:
        sides = [side / 100 for side in (self.x, self.y, self.w, self.h) if side is not None]
        try:
            return Region(*sides) if sides else None
        except (TriageError, TypeError):
            raise TriageError("Give all four sides of a box that lies within the film") from None


@router.get("/")
def worklist(request: Request, desk: AtDesk, search: Annotated[Search, Query()]) -> Response:
    headers = {"ETag": f'"{desk.version()}"'}  # taken first, so it is never newer than the page
    if headers["ETag"] in request.headers.get("If-None-Match", ""):
        return Response(status_code=304, headers=headers)
    context = {
        "listing": desk.studies(search),
        "search": search,
        "findings": desk.archive.model.finding_names,
        "urgent": desk.archive.model.urgent,
        "settings": desk.settings,
        "link": lambda **changes: _link("/", search, changes),
    }
    return templates.TemplateResponse(request, "worklist.html", context, headers=headers)


@router.get("/studies/{study_id}")
def study(
    request: Request, desk: AtDesk, study_id: StudyId, view: Annotated[View, Query()]
) -> Response:
    study = desk.study(study_id)
    films = {film.digest: film for film in study.films}
    film = films.get(view.film) or films[study.film]
    view = view.model_copy(update={"film": film.digest})  # a more urgent one may come meanwhile
    similar: list[SimilarCase] = []
    region = obstacle = None
    try:
        region = view.region()
        similar = desk.similar(film.digest, region, top=10)
    except TriageError as error:
        obstacle = str(error)
    explained = desk.archive.model.finding_names if film.evidence_model else []
    context = {
        "study": study,
        "film": film,
        "view": view,
        "region": region,
        "explained": [name for name in explained if name in film.findings],
        "similar": similar,
        "obstacle": obstacle,
        "link": lambda **changes: _link(f"/studies/{study_id}", view, changes),
    }
    return templates.TemplateResponse(request, "study.html", context)


@router.post("/studies/{study_id}/read")
def mark(
    desk: AtDesk,
    study_id: StudyId,
    read: Annotated[bool, Form()],
    seen: Annotated[AwareDatetime | None, Form()] = None,
    back: Back = "/",
) -> Response:
    desk.mark(study_id, read, seen)
    return RedirectResponse(back, status_code=303)


@router.post("/films/{digest}/confirmed")
def confirm(
    desk: AtDesk,
    digest: Digest,
    finding: Annotated[str, Form()],
    present: Annotated[bool | None, Form()] = None,
    back: Back = "/",
) -> Response:
    desk.confirm(digest, finding, present)
    return RedirectResponse(back, status_code=303)


def _link(path: str, shown: Shape, changes: dict[str, object]) -> str:
    """The present page with some parameters changed. None leaves one out."""
    values = shown.model_dump(exclude_defaults=True) | changes
    query = urlencode({key: value for key, value in values.items() if value is not None})
    return f"{path}?{query}" if query else path
